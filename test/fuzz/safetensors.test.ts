import * as fc from "fast-check";
import { expect } from "vitest";
import { viewAsBytes } from "../../common/float-arrays.js";
import {
  decodeSafetensors,
  encodeSafetensors,
  SafetensorsError,
} from "../../storage/safetensors.js";
import { defineFuzzTest, createMutatedBytesArbitrary, createMutatedTextArbitrary } from "./fuzz.js";

const tensors = [
  { name: "a", shape: [2, 3], values: Float32Array.of(1, 2, 3, 4, 5, 6) },
  { name: "none", shape: [0, 7], values: Float32Array.of() },
  { name: "b", shape: [1, 2], values: Float32Array.of(NaN, -0) },
];
const [header, ...data] = encodeSafetensors({ tensors, metadata: { note: "é" } });

function expectConsistent(file) {
  const decoded = decodeSafetensors(file);
  const floats = Buffer.concat(decoded.tensors.map(({ values }) => viewAsBytes(values)));
  expect(floats.equals(file.subarray(8 + file.readUInt32LE(0)))).toBe(true);
  for (const { shape, values } of decoded.tensors) expect(values.length).toBe(shape[0] * shape[1]);
  for (const value of Object.values(decoded.metadata)) expect(value).toBeTypeOf("string");
}

const options = { runs: 1500, ExpectedError: SafetensorsError };

defineFuzzTest(
  "a mutated file is rejected, or its tensors equal its data bytes",
  { ...options, input: createMutatedBytesArbitrary(fc.constant(Buffer.concat([header, ...data]))) },
  expectConsistent,
);

const headerTokens = String(Buffer.from(header.subarray(8))).match(/"[^"]*"|\S/g);
const values = [...'null [] {} "F16" 0.5 4294967296 9007199254740993'.split(" "), ...headerTokens];

defineFuzzTest(
  "a mutated header with a valid length prefix is rejected or decodes consistently",
  { ...options, input: createMutatedTextArbitrary([headerTokens], values) },
  (text) => {
    const json = Buffer.from(text);
    const length = new Uint8Array(BigUint64Array.of(BigInt(json.length)).buffer);
    expectConsistent(Buffer.concat([length, json, ...data]));
  },
);

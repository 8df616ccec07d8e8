import * as fc from "fast-check";
import { Packr } from "msgpackr";
import { expect } from "vitest";
import { Channel, ProtocolError } from "../../protocol/wire/channel.js";
import { MAX_HEADER_DEPTH, validateHeader } from "../../protocol/wire/header-validation.js";
import { parseWorkerMessage } from "../../protocol/wire/messages.js";
import { encodeFirstFrame } from "../helpers/http-client.js";
import { defineFuzzTest, createMutatedBytesArbitrary } from "./fuzz.js";

const packr = new Packr({ useRecords: false });
const LIMITS = { maxHeaderBytes: 4096, maxFloatCount: 16 };

const createResult = (output) => ({
  type: "result",
  task: 3,
  output,
  computeMs: 0.5,
  numericClass: "é",
});
const HEADERS = [
  {
    type: "hello",
    token: "t".repeat(48),
    buildHash: "b",
    name: "n",
    engine: "e",
    numericClass: "",
  },
  { type: "pong", memoryBytes: undefined },
  createResult({ kind: "train", end: 70_000, losses: [{ step: 300, sum: -1.5, examples: 20 }] }),
  createResult({ kind: "label", version: 1, labels: [{ tokens: [4, 5, 200], confidence: 0.25 }] }),
  createResult({ kind: "parse", parses: [{ form: ["(", "a", ")"], score: -2, doubts: [0.5] }] }),
].map((message) => Buffer.from(packr.pack(message)));

function receiveAll(frames) {
  const onMessage = (header, floats) => {
    expect(floats.length).toBeLessThanOrEqual(LIMITS.maxFloatCount);
    parseWorkerMessage(header);
  };
  const channel = new Channel({ sendFrame() {}, getLimits: () => LIMITS, onMessage });
  for (const frame of frames) channel.receiveFrame(frame);
}

const header = fc.constantFrom(...HEADERS);
const options = { runs: 1500, ExpectedError: ProtocolError };

defineFuzzTest(
  "a mutated header yields a message or a ProtocolError",
  { ...options, input: createMutatedBytesArbitrary(header) },
  (bytes) => receiveAll([encodeFirstFrame(bytes)]),
);

const frame = fc.oneof(
  fc.tuple(header, fc.nat(2)).map(([bytes, floats]) => encodeFirstFrame(bytes, { floats })),
  createMutatedBytesArbitrary(header.map((bytes) => encodeFirstFrame(bytes))),
  fc.uint8Array({ maxLength: 12 }),
);
defineFuzzTest("so do arbitrary frames", { ...options, input: fc.array(frame) }, receiveAll);

const isContainer = (value) => value !== null && typeof value === "object";
const getDepth = (value) =>
  isContainer(value) ? 1 + Math.max(0, ...Object.values(value).map(getDepth)) : 0;
const countParts = (value) =>
  isContainer(value)
    ? Object.values(value).reduce((sum, item) => sum + countParts(item) + !Array.isArray(value), 1)
    : 0;
const jsonLike = fc.oneof(
  fc.jsonValue({ maxDepth: 3 }),
  fc.array(fc.oneof(fc.integer(), fc.constant(undefined)), { maxLength: 40, size: "max" }),
  fc.constantFrom(31, 32, 256, 65_536).map((length) => "x".repeat(length)),
);

defineFuzzTest(
  "a JSON-like header is accepted exactly when it is within the limits",
  { ...options, runs: 500, input: fc.tuple(jsonLike, fc.nat(MAX_HEADER_DEPTH), fc.nat(40)) },
  ([inner, nestingDepth, maxParts]) => {
    const value = Array.from({ length: nestingDepth }).reduce((item) => [item], inner);
    const error = validateHeader(packr.pack(value), maxParts);
    expect(!error).toBe(getDepth(value) <= MAX_HEADER_DEPTH && countParts(value) <= maxParts);
    if (error) throw new ProtocolError(error);
  },
);

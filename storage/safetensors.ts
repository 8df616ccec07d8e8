/** The safetensors format, for float32 matrices: a 64-bit length, a JSON header, and the raw floats. */
import * as z from "zod";
import { viewAsBytes } from "../common/float-arrays.js";
import type { SavedModel } from "../parser/model-config.js";

export type NamedTensor = SavedModel["tensors"][number];

interface SafetensorsFile {
  tensors: NamedTensor[];
  metadata: Record<string, string>;
}

const integerPairSchema = z.tuple([z.int().nonnegative(), z.int().nonnegative()]);
const tensorEntrySchema = z.object({
  dtype: z.literal("F32"),
  shape: integerPairSchema,
  data_offsets: integerPairSchema,
});
const headerSchema = z.object({
  metadata: z.record(z.string(), z.string()),
  entries: z.array(z.tuple([z.string(), tensorEntrySchema])),
});

type TensorEntry = z.infer<typeof tensorEntrySchema>;

/** The message is a clause about the file, to be embedded in a sentence. */
export class SafetensorsError extends Error {}

const LENGTH_BYTES = 8;
/** Far above any real header. Parsed JSON can take twenty times its size in memory. */
const MAX_HEADER_BYTES = 16 * 1024 * 1024;
const PADDING_BYTE = 0x20;
const INVALID_HEADER_MESSAGE = "its header does not describe float32 matrices";

/** Returns the file as chunks that share the tensors' memory. */
export function encodeSafetensors({ tensors, metadata }: SafetensorsFile): Uint8Array[] {
  let offset = 0;
  const entries = tensors.map(({ name, shape, values }): [string, TensorEntry] => [
    name,
    { dtype: "F32", shape, data_offsets: [offset, (offset += values.byteLength)] },
  ]);
  const json = new TextEncoder().encode(
    JSON.stringify({ __metadata__: metadata, ...Object.fromEntries(entries) }),
  );
  // Padded with spaces, so that a reader can map the floats in place.
  const head = new Uint8Array(LENGTH_BYTES + 8 * Math.ceil(json.length / 8)).fill(PADDING_BYTE);
  new DataView(head.buffer).setBigUint64(0, BigInt(head.length - LENGTH_BYTES), true);
  head.set(json, LENGTH_BYTES);
  return [head, ...tensors.map(({ values }) => viewAsBytes(values))];
}

/**
 * Returns the tensors in file order; they may share the memory of `file`. Throws `SafetensorsError`
 * if `file` is truncated or malformed.
 */
export function decodeSafetensors(file: Uint8Array): SafetensorsFile {
  const { header, data } = splitFile(file);
  const { metadata, entries } = parseHeader(header);
  let offset = 0;
  const tensors = entries
    .sort(([, { data_offsets: a }], [, { data_offsets: b }]) => a[0] - b[0] || a[1] - b[1])
    .map(([name, { shape, data_offsets }]) => {
      const [start, end] = data_offsets;
      if (start !== offset || end - start !== 4 * shape[0] * shape[1]) {
        throw new SafetensorsError(INVALID_HEADER_MESSAGE);
      }
      if (end > data.length) throw new SafetensorsError("its tensor data is truncated");
      offset = end;
      return { name, shape, values: viewAsFloats(data.subarray(start, end)) };
    });
  if (offset !== data.length) throw new SafetensorsError("it has trailing bytes");
  return { tensors, metadata };
}

/** The metadata of a file with tensors of any type. Undefined if it has none, or its header is damaged. */
export function readMetadata(file: Uint8Array): SafetensorsFile["metadata"] | undefined {
  try {
    const header = JSON.parse(new TextDecoder().decode(splitFile(file).header));
    return headerSchema.shape.metadata.parse(header.__metadata__);
  } catch {
    return undefined;
  }
}

function splitFile(file: Uint8Array): { header: Uint8Array; data: Uint8Array } {
  const view = new DataView(file.buffer, file.byteOffset, file.byteLength);
  const headerBytes = file.length < LENGTH_BYTES ? 0 : Number(view.getBigUint64(0, true));
  const dataStart = LENGTH_BYTES + headerBytes;
  if (dataStart > file.length) throw new SafetensorsError("its header is truncated");
  if (headerBytes > MAX_HEADER_BYTES) throw new SafetensorsError("its header is too large");
  return { header: file.subarray(LENGTH_BYTES, dataStart), data: file.subarray(dataStart) };
}

function viewAsFloats(bytes: Uint8Array): Float32Array {
  const aligned = bytes.byteOffset % 4 === 0 ? bytes : new Uint8Array(bytes);
  return new Float32Array(aligned.buffer, aligned.byteOffset, aligned.length / 4);
}

function parseHeader(bytes: Uint8Array): z.infer<typeof headerSchema> {
  try {
    const { __metadata__: metadata = {}, ...rest } = JSON.parse(new TextDecoder().decode(bytes));
    return headerSchema.parse({ metadata, entries: Object.entries(rest) });
  } catch (cause) {
    throw new SafetensorsError(INVALID_HEADER_MESSAGE, { cause });
  }
}

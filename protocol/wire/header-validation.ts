/**
 * Validates a MessagePack header without decoding it. Its size alone does not bound the cost of
 * decoding: one byte can allocate an object, and msgpackr has extensions for references, regular
 * expressions and compiled code.
 */

export const MAX_HEADER_DEPTH = 16;

/** msgpackr encodes `undefined` as this extension, the only one that is allowed. */
const UNDEFINED_EXTENSION = [0xd4, 0, 0];
/** For tags from 0xc0: the byte width of the fixed value or length field, and the length's unit. */
type TagLayout = [bytes: number, counts?: "bytes" | "items" | "entries"];
const TAG_LAYOUTS: Record<number, TagLayout | undefined> = {
  0xc0: [0],
  0xc2: [0],
  0xc3: [0],
  0xc4: [1, "bytes"],
  0xc5: [2, "bytes"],
  0xc6: [4, "bytes"],
  0xca: [4],
  0xcb: [8],
  0xcc: [1],
  0xcd: [2],
  0xce: [4],
  0xd0: [1],
  0xd1: [2],
  0xd2: [4],
  0xd9: [1, "bytes"],
  0xda: [2, "bytes"],
  0xdb: [4, "bytes"],
  0xdc: [2, "items"],
  0xdd: [4, "items"],
  0xde: [2, "entries"],
  0xdf: [4, "entries"],
};

/** Returns an error message if `header` is invalid. A node is an array, a map or a map entry. */
export function validateHeader(header: Uint8Array, maxNodes: number): string | undefined {
  const malformed = "header is not plain MessagePack";
  /** The number of remaining values in each enclosing array or map. */
  const stack: number[] = [];
  let remainingCount = 1;
  let nodeCount = 0;
  let offset = 0;
  for (;;) {
    while (remainingCount === 0 && stack.length > 0) remainingCount = stack.pop()!;
    if (remainingCount === 0) return offset === header.length ? undefined : malformed;
    if (offset >= header.length) return malformed;
    remainingCount--;
    const tag = header[offset++];
    if (tag < 0x80 || tag >= 0xe0) continue;

    let unit: TagLayout[1] = tag < 0x90 ? "entries" : tag < 0xa0 ? "items" : "bytes";
    let length = tag & (tag < 0xa0 ? 0x0f : 0x1f);
    if (tag === UNDEFINED_EXTENSION[0] && header[offset] === UNDEFINED_EXTENSION[1])
      length = UNDEFINED_EXTENSION.length - 1;
    else if (tag >= 0xc0) {
      const layout = TAG_LAYOUTS[tag];
      if (!layout || offset + layout[0] > header.length) return malformed;
      unit = layout[1] ?? "bytes";
      length = layout[1] ? 0 : layout[0];
      if (layout[1])
        for (const end = offset + layout[0]; offset < end; offset++)
          length = length * 256 + header[offset];
    }

    if (unit === "bytes") offset += length;
    else {
      nodeCount += unit === "entries" ? 1 + length : 1;
      if (nodeCount > maxNodes) return `header has too many nodes (limit ${maxNodes})`;
      if (stack.push(remainingCount) > MAX_HEADER_DEPTH)
        return `header is nested too deeply (limit ${MAX_HEADER_DEPTH})`;
      remainingCount = unit === "entries" ? 2 * length : length;
    }
  }
}

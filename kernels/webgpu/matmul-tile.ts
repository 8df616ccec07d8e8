/** WGSL template of a tiled matmul for any stride and alignment. Callers supply the addressing. */
import { defineKernel, type WgslKernel, type KernelParameters } from "./define-kernel.js";

/** 8x8 threads of 4x4 elements each. Widths of 75 and 150 would waste much of a larger tile. */
export const TILE_SIZE = 32;
const TILE_K = 16;

export const ACTIVATION_CODES = { tanh: 1, relu: 2 };

/** The epilogue: bias, accumulation, activation and store. */
export const EPILOGUE_WGSL = /* wgsl */ `
  struct Result { out: u32, rowStride: u32, accumulate: u32, bias: u32, activate: u32 }

  fn applyEpilogue(result: Result, row: u32, col: u32, sum: f32) {
    let address = result.out + row * result.rowStride + col;
    var value = sum;
    if (result.bias != NONE) { value += heap[result.bias + col]; }
    if (result.accumulate != 0u) { value += heap[address]; }
    if (result.activate == ${ACTIVATION_CODES.tanh}u) { value = safeTanh(value); }
    if (result.activate == ${ACTIVATION_CODES.relu}u && value < 0.0) { value = 0.0; }
    heap[address] = value;
  }`;

/** `tileLookup` declares `fn getTile(group: u32) -> Tile`. An out-of-bounds tile is skipped. */
export function defineMatmulKernel<const P extends KernelParameters>(
  name: string,
  parameters: P,
  tileLookup: string,
): WgslKernel<P> {
  return defineKernel({
    name,
    threads: 64,
    parameters,
    declarations: /* wgsl */ `
      ${EPILOGUE_WGSL}
      // A line is a row of the left operand, or a column of the right.
      struct Matrix { offset: u32, lineStride: u32, innerStride: u32 }
      struct Tile { origin: vec2u, size: vec2u, depth: u32, left: Matrix, right: Matrix, result: Result }
      ${tileLookup}
      const TILE = ${TILE_SIZE}u;
      const DEPTH = ${TILE_K}u;
      // A vec4 holds lines 8 apart, so that adjacent threads access adjacent addresses.
      const LINES = vec4u(0u, 8u, 16u, 24u);
      // Eight vec4 per inner index, and one of padding to avoid bank conflicts.
      const PITCH = 9u;
      var<workgroup> leftTile: array<vec4f, DEPTH * PITCH>;
      var<workgroup> rightTile: array<vec4f, DEPTH * PITCH>;

      // Each thread loads four lines of an operand, at the inner indices k and k + 8.
      struct Loader { lines: vec4u, stride: u32, k: u32, slot: u32 }

      fn createLoader(matrix: Matrix, first: u32, count: u32, thread: u32) -> Loader {
        // For coalesced loads, adjacent threads follow the contiguous axis.
        let coords = select(vec2u(thread % 8u, thread / 8u), vec2u(thread / 8u, thread % 8u), matrix.innerStride == 1u);
        // Out-of-bounds lines are clamped to the last one, and their results are discarded.
        let lines = min(first + coords.x + LINES, vec4u(count - 1u));
        return Loader(matrix.offset + lines * matrix.lineStride, matrix.innerStride, coords.y, coords.y * PITCH + coords.x);
      }

      fn fetch(loader: Loader, start: u32, end: u32) -> vec4f {
        let k = start + loader.k;
        if (k >= end) { return vec4f(); }
        return load4(loader.lines + k * loader.stride);
      }

      fn storeRow(tile: Tile, row: u32, firstCol: u32, sums: vec4f) {
        if (row >= tile.size.x) { return; }
        var pending = sums;
        for (var col = firstCol; col < min(firstCol + TILE, tile.size.y); col += 8u) {
          applyEpilogue(tile.result, row, col, pending.x);
          pending = pending.yzwx;
        }
      }`,
    body: /* wgsl */ `
      let tile = getTile(group);
      if (any(tile.origin >= tile.size)) { return; }
      let left = createLoader(tile.left, tile.origin.x, tile.size.x, thread);
      let right = createLoader(tile.right, tile.origin.y, tile.size.y, thread);
      let end = tile.depth;
      let x = thread % 8u;
      let y = thread / 8u;

      var sums = mat4x4f();
      var next = mat4x4f(
        fetch(left, 0u, end), fetch(left, 8u, end),
        fetch(right, 0u, end), fetch(right, 8u, end));
      for (var k = 0u; k < end; k += DEPTH) {
        leftTile[left.slot] = next[0];
        leftTile[left.slot + 8u * PITCH] = next[1];
        rightTile[right.slot] = next[2];
        rightTile[right.slot + 8u * PITCH] = next[3];
        workgroupBarrier();
        // Prefetch the next tiles during the multiplication.
        next = mat4x4f(
          fetch(left, k + DEPTH, end), fetch(left, k + DEPTH + 8u, end),
          fetch(right, k + DEPTH, end), fetch(right, k + DEPTH + 8u, end));
        for (var inner = 0u; inner < DEPTH; inner++) {
          let a = leftTile[inner * PITCH + y];
          let b = rightTile[inner * PITCH + x];
          sums += mat4x4f(a.x * b, a.y * b, a.z * b, a.w * b);
        }
        workgroupBarrier();
      }

      // Unrolled: dynamic indexing could spill sums from registers.
      let first = tile.origin + vec2u(y, x);
      storeRow(tile, first.x, first.y, sums[0]);
      storeRow(tile, first.x + 8u, first.y, sums[1]);
      storeRow(tile, first.x + 16u, first.y, sums[2]);
      storeRow(tile, first.x + 24u, first.y, sums[3]);`,
  });
}

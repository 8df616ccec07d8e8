import { VECTOR_BYTES, addPartial, loadSplat, storePartial } from "./simd";

const GOLDEN_RATIO_MULTIPLIER: u32 = 0x9e3779b1;
const COUNTER_INCREMENT = memory.data<u32>([GOLDEN_RATIO_MULTIPLIER * 4]);
const HASH_MULTIPLIER_1 = memory.data<u32>([0x7feb352d]);
const HASH_MULTIPLIER_2 = memory.data<u32>([0x846ca68b]);

/** Element `j` of row `r` uses `randomBits(key, counter + r * 65536 + j)` of common/random.ts. */
export function dropout(
  dst: usize,
  src: usize,
  rows: usize,
  size: usize,
  counter: u32,
  key: u32,
  threshold: u32,
  scale: f32,
  accumulate: bool,
): void {
  for (let row: usize = 0; row < rows; row++, dst += size, src += size, counter += 65536) {
    let scaledCounters = i32x4.mul(
      i32x4.add(i32x4.splat(counter), i32x4(0, 1, 2, 3)),
      i32x4.splat(GOLDEN_RATIO_MULTIPLIER),
    );
    for (let i: usize = 0; i < size; i += VECTOR_BYTES) {
      let bits = v128.xor(scaledCounters, i32x4.splat(key));
      bits = i32x4.mul(v128.xor(bits, i32x4.shr_u(bits, 16)), loadSplat(HASH_MULTIPLIER_1));
      bits = i32x4.mul(v128.xor(bits, i32x4.shr_u(bits, 15)), loadSplat(HASH_MULTIPLIER_2));
      bits = v128.xor(bits, i32x4.shr_u(bits, 16));
      const kept = i32x4.ge_u(bits, i32x4.splat(threshold));
      const value = v128.and(f32x4.mul(v128.load(src + i), f32x4.splat(scale)), kept);
      if (accumulate) addPartial(dst + i, value, size - i);
      else storePartial(dst + i, value, size - i);
      scaledCounters = i32x4.add(scaledCounters, loadSplat(COUNTER_INCREMENT));
    }
  }
}

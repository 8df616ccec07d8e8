/** Implements `LayerNormArgs` of ../engine.ts. */
import { VECTOR_BYTES, addPartial, getTailMask, multiplyAdd, storePartial, sumLanes } from "./simd";

/** Saves each row's mean and inverse standard deviation in `moments`. */
export function layerNormForward(
  input: usize,
  rows: usize,
  size: usize,
  gain: usize,
  bias: usize,
  epsilon: f32,
  out: usize,
  moments: usize,
): void {
  const invCount: f32 = 1.0 / <f32>(size / 4);
  // A separate loop, so that the CPU overlaps the sqrt and division latencies of several rows.
  for (let row: usize = 0; row < rows; row++) {
    const src = input + row * size;
    // Shifting by the first element avoids cancellation when the mean is large.
    const origin = v128.load32_splat(src);
    let sum = f32x4.splat(0);
    let squares = sum;
    for (let i: usize = 0; i < size; i += VECTOR_BYTES) {
      let value = f32x4.sub(v128.load(src + i), origin);
      if (size - i < VECTOR_BYTES) value = v128.and(value, getTailMask(size - i));
      sum = f32x4.add(sum, value);
      squares = multiplyAdd(value, value, squares);
    }
    const shiftedMean = sumLanes(sum) * invCount;
    const variance = sumLanes(squares) * invCount - shiftedMean * shiftedMean;
    store<f32>(moments + row * 8, load<f32>(src) + shiftedMean);
    store<f32>(moments + row * 8, 1.0 / sqrt<f32>(variance + epsilon), 4);
  }
  for (let row: usize = 0; row < rows; row++, input += size, out += size, moments += 8) {
    const mean = v128.load32_splat(moments);
    const invStd = v128.load32_splat(moments, 4);
    for (let i: usize = 0; i < size; i += VECTOR_BYTES) {
      const xHat = f32x4.mul(f32x4.sub(v128.load(input + i), mean), invStd);
      storePartial(out + i, multiplyAdd(xHat, v128.load(gain + i), v128.load(bias + i)), size - i);
    }
  }
}

/** `inputGrad` and `gainGrad` are 0 (null) if that gradient is not needed. */
export function layerNormBackward(
  input: usize,
  rows: usize,
  size: usize,
  gain: usize,
  moments: usize,
  outGrad: usize,
  inputGrad: usize,
  gainGrad: usize,
): void {
  const count = <f32>(size / 4);
  for (let row: usize = 0; row < rows; row++, input += size, outGrad += size, moments += 8) {
    const mean = v128.load32_splat(moments);
    const invStd = v128.load32_splat(moments, 4);
    let sum = f32x4.splat(0);
    let weighted = sum;
    for (let i: usize = 0; i < size; i += VECTOR_BYTES) {
      const xHat = f32x4.mul(f32x4.sub(v128.load(input + i), mean), invStd);
      const gradient = v128.load(outGrad + i);
      if (gainGrad) addPartial(gainGrad + i, f32x4.mul(gradient, xHat), size - i);
      const xHatGrad = f32x4.mul(gradient, v128.load(gain + i));
      const mask = getTailMask(size - i);
      sum = f32x4.add(sum, v128.and(xHatGrad, mask));
      weighted = f32x4.add(weighted, v128.and(f32x4.mul(xHatGrad, xHat), mask));
    }
    if (!inputGrad) continue;
    const meanGrad = f32x4.splat(sumLanes(sum) / count);
    const meanProduct = f32x4.splat(sumLanes(weighted) / count);
    for (let i: usize = 0; i < size; i += VECTOR_BYTES) {
      const xHat = f32x4.mul(f32x4.sub(v128.load(input + i), mean), invStd);
      const xHatGrad = f32x4.mul(v128.load(outGrad + i), v128.load(gain + i));
      const centered = f32x4.sub(xHatGrad, multiplyAdd(xHat, meanProduct, meanGrad));
      addPartial(inputGrad + row * size + i, f32x4.mul(centered, invStd), size - i);
    }
  }
}

/** Sinusoidal positional encoding, without `Math.sin`, which differs between JavaScript engines. */
import { exp, log } from "../../../common/math.js";

const MAX_WAVELENGTH = 10000;
const encodingsByWidth = new Map<number, Float32Array>();

/** By Taylor series, for an `angle` in [0, 1] radians. */
function computeCosSin(angle: number): [cos: number, sin: number] {
  let [cos, sin] = [1, 0];
  for (let term = 20; term > 0; term--)
    [cos, sin] = [1 - (sin * angle) / term, (cos * angle) / term];
  return [cos, sin];
}

function computePositionalEncoding(count: number, width: number): Float32Array {
  const table = new Float32Array(count * width);
  for (let col = 0; col < width; col += 2) {
    const [stepCos, stepSin] = computeCosSin(exp((-log(MAX_WAVELENGTH) * col) / width));
    let [cos, sin] = [1, 0];
    for (let row = 0; row < count; row++) {
      table[row * width + col] = sin;
      if (col + 1 < width) table[row * width + col + 1] = cos;
      [cos, sin] = [cos * stepCos - sin * stepSin, sin * stepCos + cos * stepSin];
    }
  }
  return table;
}

/** [count, width] */
export function getPositionalEncoding(count: number, width: number): Float32Array {
  if ((encodingsByWidth.get(width)?.length ?? 0) < count * width)
    encodingsByWidth.set(width, computePositionalEncoding(2 * count, width));
  return encodingsByWidth.get(width)!.subarray(0, count * width);
}

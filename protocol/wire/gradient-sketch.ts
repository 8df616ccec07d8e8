/**
 * Count sketch of a gradient, for worker verification. Each element is added to one bucket with a
 * fixed pseudo-random sign, which preserves L2 distances to within a few percent.
 */
export const SKETCH_LENGTH = 1024;
/** Correct engines differ only by rounding error, about a thousandth of this. */
const TOLERANCE = { relative: 0.02, absolute: 1e-3 };

export function computeGradientSketch(gradient: Float32Array): Float32Array {
  const buckets = new Float64Array(SKETCH_LENGTH);
  for (let index = 0; index < gradient.length; index++) {
    const mixed = Math.imul(index, 0x9e3779b1);
    const sign = (Math.imul(mixed ^ (mixed >>> 15), 0x846ca68b) >> 31) | 1;
    buckets[index % SKETCH_LENGTH] += sign * gradient[index];
  }
  return Float32Array.from(buckets);
}

/** False if either sketch is not finite. */
export function areSketchesClose(left: Float32Array, right: Float32Array): boolean {
  if (left.length !== SKETCH_LENGTH || right.length !== SKETCH_LENGTH) return false;
  const distance = computeL2Norm(left.map((bucket, index) => bucket - right[index]));
  const minNorm = Math.min(computeL2Norm(left), computeL2Norm(right));
  return Number.isFinite(distance) && distance <= TOLERANCE.relative * minNorm + TOLERANCE.absolute;
}

function computeL2Norm(buckets: Float32Array): number {
  return Math.sqrt(buckets.reduce((sum, bucket) => sum + bucket * bucket, 0));
}

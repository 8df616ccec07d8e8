/** One step of beam search: implements `BeamStepArgs` of ../engine.ts. */
import { getDepth, getScore, getToken } from "./hypothesis";
import { log } from "./math";
import { expAndSum, maxRow } from "./softmax";
import { VECTOR_BYTES, loadIndex, getIndexedRowAddress, getTailMask, maxLanes } from "./simd";

/** Stable insertion into the slots sorted by descending score. Evicts the one in `last`. */
// @inline
function insertSorted(first: usize, last: usize, hypothesis: v128): void {
  let slot = last;
  for (
    ;
    slot > first && getScore(slot - VECTOR_BYTES) < f32x4.extract_lane(hypothesis, 0);
    slot -= VECTOR_BYTES
  )
    v128.store(slot, v128.load(slot - VECTOR_BYTES));
  v128.store(slot, hypothesis);
}

/** Writes one hypothesis's extension scores, with `masked` for pruned tokens. Returns the maximum. */
function scoreExtensions(
  dst: usize,
  beam: usize,
  logits: usize,
  size: usize,
  penalties: usize,
  depthChanges: usize,
  endToken: usize,
  masked: f32,
): f32 {
  const maxLogit = maxRow(logits, size);
  const shift = f32x4.splat(maxLogit);
  const logSum = f32x4.splat(log(expAndSum(dst, logits, maxLogit, size)));
  const score = f32x4.splat(getScore(beam));
  const minChange = f32x4.splat(-getDepth(beam));
  const maskedVector = f32x4.splat(masked);
  const mayEnd = getDepth(beam) + load<f32>(depthChanges + endToken * 4) <= 0;
  const maskedOffset = mayEnd ? size : endToken * 4;
  let best = maskedVector;
  for (let i: usize = 0; i < size; i += VECTOR_BYTES) {
    const logProbability = f32x4.sub(f32x4.sub(v128.load(logits + i), shift), logSum);
    let allowed = f32x4.ge(v128.load(depthChanges + i), minChange);
    if (size - i < VECTOR_BYTES) allowed = v128.and(allowed, getTailMask(size - i));
    if (maskedOffset - i < VECTOR_BYTES)
      allowed = v128.andnot(
        allowed,
        v128.xor(getTailMask(maskedOffset - i), getTailMask(maskedOffset - i + 4)),
      );
    const extended = f32x4.add(f32x4.add(score, logProbability), v128.load(penalties + i));
    const kept = v128.bitselect(extended, maskedVector, allowed);
    v128.store(dst + i, kept);
    best = f32x4.pmax(best, kept);
  }
  return maxLanes(best);
}

/** `scratch` holds one row of logits plus one vector. */
export function beamStep(
  logits: usize,
  size: usize,
  beams: usize,
  offsets: usize,
  sequences: usize,
  groups: usize,
  allPenalties: usize,
  depthChanges: usize,
  endToken: usize,
  masked: f32,
  margin: f32,
  out: usize,
  width: usize,
  scratch: usize,
): void {
  for (let group: usize = 0; group < groups; group++, out += width * VECTOR_BYTES) {
    const penalties = getIndexedRowAddress(allPenalties, size, sequences, group);
    const last = out + (width - 1) * VECTOR_BYTES;
    for (let slot = out; slot <= last; slot += VECTOR_BYTES)
      v128.store(slot, f32x4(masked, 0, <f32>endToken, 0));
    let threshold = masked / 2;
    const end = loadIndex(offsets, group + 1);
    for (let row = loadIndex(offsets, group); row < end; row++) {
      const beam = beams + row * VECTOR_BYTES;
      if (getScore(beam) <= masked || getToken(beam) == endToken) continue;
      const scores = logits + row * size;
      const best = scoreExtensions(
        scratch,
        beam,
        scores,
        size,
        penalties,
        depthChanges,
        endToken,
        masked,
      );
      if (best - margin > threshold) threshold = best - margin;
      if (best < threshold) continue;
      const thresholds = f32x4.splat(threshold);
      for (let i: usize = 0; i < size; i += VECTOR_BYTES) {
        const extended = v128.load(scratch + i);
        let candidates = i32x4.bitmask(
          v128.and(f32x4.ge(extended, thresholds), f32x4.gt(extended, v128.load32_splat(last))),
        );
        for (; candidates; candidates &= candidates - 1) {
          const offset = i + <usize>ctz(candidates) * 4;
          const score = load<f32>(scratch + offset);
          const depth = getDepth(beam) + load<f32>(depthChanges + offset);
          if (score > getScore(last))
            insertSorted(out, last, f32x4(score, <f32>row, <f32>(offset / 4), depth));
        }
      }
    }
  }
}

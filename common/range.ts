/** The half-open interval [start, end). */
export interface Range {
  start: number;
  end: number;
}

export function getRangeLength(range: Range): number {
  return range.end - range.start;
}

export function sumRangeLengths(ranges: readonly Range[]): number {
  return ranges.reduce((sum, range) => sum + getRangeLength(range), 0);
}

export function rangesOverlap(a: Range, b: Range): boolean {
  return a.start < b.end && b.start < a.end;
}

/** Merges consecutive ranges that touch, so that one kernel call or message covers them. */
export function mergeAdjacentRanges(ranges: readonly Range[]): Range[] {
  const result: Range[] = [];
  for (const { start, end } of ranges) {
    const last = result.at(-1);
    if (last?.end === start) last.end = end;
    else result.push({ start, end });
  }
  return result;
}

/** One warp per row of logits, which suits vocabularies of about 100 tokens. */
export const THREADS_PER_ROW = 32;

/** `logSoftmax(row)[j] = row[j] - maxLogit - logSum`. Every thread of the workgroup must call it. */
export const ROW_SOFTMAX_WGSL = /* wgsl */ `
  struct RowStats { maxLogit: f32, logSum: f32, mean: f32 }
  var<workgroup> maxima: array<f32, THREADS>;
  var<workgroup> totals: array<vec2f, THREADS>;

  fn computeRowStats(row: u32, count: u32, thread: u32) -> RowStats {
    var maxLogit = heap[row];
    for (var j = thread; j < count; j += THREADS) { maxLogit = max(maxLogit, heap[row + j]); }
    maxima[thread] = maxLogit;
    workgroupBarrier();
    let activeThreads = min(count, THREADS);
    for (var other = 0u; other < activeThreads; other++) { maxLogit = max(maxLogit, maxima[other]); }
    var total = vec2f();
    for (var j = thread; j < count; j += THREADS) {
      let shifted = heap[row + j] - maxLogit;
      total += vec2f(exp(shifted), shifted);
    }
    totals[thread] = total;
    workgroupBarrier();
    total = vec2f();
    for (var other = 0u; other < activeThreads; other++) { total += totals[other]; }
    // mean is the mean of the shifted logits.
    return RowStats(maxLogit, log(total.x), total.y / f32(count));
  }`;

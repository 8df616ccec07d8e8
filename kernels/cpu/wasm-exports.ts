/**
 * The exports of ../assembly/, which documents them. Addresses, strides and `size` are in bytes. A
 * kernel never modifies memory outside its operands, but may read slightly past their ends.
 */
// prettier-ignore
export interface WasmKernels {
  hasFusedMultiplyAdd(x: number): number;
  enableWideTiles(): void;
  packPanels(
    b: number, stride: number, transposed: boolean, k: number, n: number, dst: number,
  ): void;
  matmulPanels(
    m: number, n: number, k: number, a: number, aStride: number, aTransposed: boolean, b: number,
    bStride: number, panelStride: number, c: number, cStride: number, accumulate: boolean,
  ): void;
  matmulDots(
    m: number, n: number, k: number, a: number, aStride: number, b: number, bStride: number,
    c: number, cStride: number, accumulate: boolean,
  ): void;

  broadcastRow(dst: number, row: number, size: number, total: number): void;
  gatherRows(
    dst: number, table: number, stride: number, indices: number, rows: number, size: number,
  ): void;
  scatterAddRows(
    src: number, table: number, stride: number, indices: number, rows: number, size: number,
  ): void;
  sumRows(total: number, src: number, rows: number, size: number): void;
  sparseMatmulAdd(
    dense: number, table: number, offsets: number, ids: number, weights: number, rows: number,
    size: number, intoTable: boolean,
  ): void;
  tanhForward(values: number, size: number): void;
  tanhBackward(values: number, gradient: number, size: number): void;
  reluForward(values: number, size: number): void;
  reluBackward(values: number, gradient: number, size: number): void;
  layerNormForward(
    input: number, rows: number, size: number, gain: number, bias: number, epsilon: number,
    out: number, moments: number,
  ): void;
  layerNormBackward(
    input: number, rows: number, size: number, gain: number, moments: number, outGrad: number,
    inputGrad: number, gainGrad: number,
  ): void;
  dropout(
    dst: number, src: number, rows: number, size: number, counter: number, key: number,
    threshold: number, scale: number, accumulate: boolean,
  ): void;

  lstmForward(
    rows: number, size: number, gates: number, projected: number, projectedStride: number,
    tokens: number, prevCells: number, cells: number, cellTanh: number, out: number,
    outStride: number, positions: number,
  ): void;
  gatherParentStates(
    beams: number, rows: number, states: number, size: number, dst: number, stateIndices: number,
    firstChildren: number,
  ): number;
  embedStep(
    beams: number, rows: number, table: number, size: number, scale: number, position: number,
    out: number,
  ): void;
  lstmStep(
    rows: number, size: number, gates: number, products: number, stateIndices: number,
    projected: number, beams: number, prevCells: number, cells: number, hidden: number,
  ): void;
  lstmBackward(
    rows: number, size: number, gates: number, projectedGrad: number, projectedStride: number,
    tokens: number, prevCells: number, cellTanh: number, outGrad: number, outStride: number,
    positions: number, hiddenGrads: number, cellGrads: number,
  ): void;

  softmaxForward(values: number, rows: number, size: number, scale: number, causal: boolean): void;
  softmaxBackward(
    weights: number, gradient: number, rows: number, size: number, scale: number,
  ): void;
  attentionStep(
    queries: number, rows: number, size: number, keys: number, values: number, beams: number,
    stepOffsets: number, steps: number, heads: number, scale: number, path: number, out: number,
  ): void;
  attentionByQuery(
    queries: number, queryOffsets: number, size: number, keys: number, values: number,
    memoryOffsets: number, sequences: number, groups: number, heads: number, scale: number,
    path: number, out: number,
  ): void;
  crossEntropy(
    logits: number, targets: number, rows: number, size: number, smoothing: number, losses: number,
    gradient: number, scratch: number,
  ): void;
  beamStep(
    logits: number, size: number, beams: number, offsets: number, sequences: number, groups: number,
    penalties: number, depthChanges: number, endToken: number, maskedScore: number, margin: number,
    out: number, width: number, scratch: number,
  ): void;

  optimizerStep(
    weights: number, gradient: number, secondMoment: number, firstMoment: number, size: number,
    gradientScale: number, clip: number, beta2: number, beta1: number, epsilon: number,
    learningRate: number,
  ): void;
  axpby(target: number, source: number, size: number, beta: number, alpha: number): void;
}

/** Whether this runtime supports `relaxed.wasm`. `plain.wasm` needs only standard SIMD. */
export function supportsRelaxedSimd(): boolean {
  const header = [0, 0x61, 0x73, 0x6d, 1, 0, 0, 0];
  const typeSection = [1, 6, 1, 0x60, 1, 0x7b, 1, 0x7b]; // (v128) => v128
  const functionSection = [3, 2, 1, 0];
  const codeSection = [10, 13, 1, 11, 0, 0x20, 0, 0x20, 0, 0x20, 0, 0xfd, 0x85, 2, 0x0b]; // relaxed_madd(x, x, x)
  return WebAssembly.validate(
    Uint8Array.from([...header, ...typeSection, ...functionSection, ...codeSection]),
  );
}

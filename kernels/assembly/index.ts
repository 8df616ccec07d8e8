/**
 * The AssemblyScript kernels, typed for their callers in ../cpu/wasm-exports.ts. See simd.ts for
 * units.
 */
export { attentionByQuery, attentionStep } from "./attention";
export { beamStep } from "./beam-step";
export { dropout } from "./dropout";
export { embedStep, gatherParentStates } from "./hypothesis";
export { layerNormBackward, layerNormForward } from "./layer-norm";
export { lstmBackward, lstmStep, lstmForward } from "./lstm";
export {
  hasFusedMultiplyAdd,
  matmulDots,
  matmulPanels,
  packPanels,
  enableWideTiles,
} from "./matmul";
export {
  sparseMatmulAdd,
  gatherRows,
  reluBackward,
  reluForward,
  broadcastRow,
  scatterAddRows,
  sumRows,
  tanhBackward,
  tanhForward,
} from "./row-operations";
export { crossEntropy, softmaxBackward, softmaxForward } from "./softmax";
export { axpby, optimizerStep } from "./optimizer";

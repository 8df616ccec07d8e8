/**
 * Known-answer test, run when an engine loads (a few milliseconds): the forward pass, backward pass
 * and optimizer step of a small encoder-decoder, then one beam search step.
 */
import { BEAM_COLUMNS, type Engine } from "./engine.js";
import { randomBits } from "../common/random.js";
import { ArenaScope } from "./arena-scope.js";
import { Tape } from "./autograd-tape.js";
import type { Tensor } from "./tensor.js";

/** Computed by the TensorFlow.js reference engine. operations.test.ts verifies them. */
export const EXPECTED_CHECKSUMS: Record<string, number> = {
  states: 301.07,
  losses: 313.48,
  tableGradient: 124.11,
  recurrentGradient: 52.997,
  updated: 560.27,
  beams: 349.64,
  hidden: 25.235,
  attended: 62.488,
};

const RELATIVE_TOLERANCE = 2e-3;
/** Large enough that the blas engine dispatches matmuls to its library. */
const HIDDEN_SIZE = 21;
const WIDTH = 2 * HIDDEN_SIZE;
const CLASS_COUNT = 37;
const OFFSETS = Int32Array.of(0, 5, 6, 15);
const POSITION_COUNT = 15;

/** Throws if a checksum is outside `RELATIVE_TOLERANCE`. */
export async function runSelfTest(engine: Engine): Promise<void> {
  const checksums = await computeChecksums(engine);
  for (const [name, expected] of Object.entries(EXPECTED_CHECKSUMS)) {
    if (!(Math.abs(checksums[name] - expected) <= RELATIVE_TOLERANCE * Math.abs(expected))) {
      throw new Error(
        `it failed its self-test: checksum ${name}: expected ${expected}, got ${checksums[name]}`,
      );
    }
  }
  const words = new Uint32Array(Float64Array.from(Object.values(checksums)).buffer);
  engine.setSelfTestHash?.(words.reduce(randomBits).toString(16).padStart(8, "0"));
}

export async function computeChecksums(engine: Engine): Promise<Record<string, number>> {
  using _scope = new ArenaScope(engine);
  const tape = new Tape(engine);
  let key = 0;
  const random = (rows: number, cols: number): Tensor => {
    key++;
    const values = new Float32Array(rows * cols);
    for (let i = 0; i < values.length; i++) values[i] = randomBits(key, i) / 2 ** 32 - 0.5;
    return tape.constant(values, rows, cols);
  };
  const zeros = (rows: number, cols: number): Tensor =>
    tape.constant(new Float32Array(rows * cols), rows, cols);
  const parameter = (rows: number, cols: number): Tensor => ({
    ...random(rows, cols),
    grad: zeros(rows, cols),
  });
  const arange = (length: number): Int32Array => Int32Array.from({ length }, (_, i) => i);

  const table = parameter(POSITION_COUNT, 8 * HIDDEN_SIZE);
  const recurrent = parameter(8 * HIDDEN_SIZE, HIDDEN_SIZE);
  const weight = parameter(CLASS_COUNT, WIDTH);
  const tokens = arange(POSITION_COUNT);
  const rows = {
    offsets: arange(POSITION_COUNT + 1),
    ids: tokens.toReversed(),
    weights: new Float32Array(POSITION_COUNT).fill(2),
  };
  const projected = tape.dropout(tape.gather(table, rows), { rate: 0.25, key: 7 });
  const states = tape.lstm({ projected, tokens, offsets: OFFSETS, recurrent });
  const normed = tape.layerNorm({
    input: states,
    gain: parameter(1, WIDTH),
    bias: random(1, WIDTH),
  });
  const terms = [{ input: normed, weight: parameter(WIDTH, WIDTH) }];
  const queries = tape.add(states, tape.linear({ terms, activation: "relu" }));
  const heads = { heads: 2, scale: 0.5 };
  const context = tape.attention({
    queries,
    queryOffsets: OFFSETS,
    keys: states,
    values: states,
    ...heads,
    memoryOffsets: OFFSETS,
    sequences: Int32Array.of(2, 0, 1),
  });
  const logits = tape.linear({ terms: [{ input: context, weight }], activation: "tanh" });
  const losses = tape.crossEntropy({ logits, targets: tokens, smoothing: 0.1 });
  tape.backward();

  const updated = zeros(CLASS_COUNT, WIDTH);
  engine.optimizerStep({
    weights: updated,
    gradient: weight.grad!,
    secondMoment: zeros(CLASS_COUNT, WIDTH),
    gradientScale: 0.5,
    clip: 5,
    beta2: 0.9,
    epsilon: 0.01,
    learningRate: 0.1,
  });
  engine.axpby(updated, weight, 0.9, 0.1);

  const beams = engine.allocateScratch(2, BEAM_COLUMNS.cols);
  const beamArgs = {
    logits,
    beams: zeros(POSITION_COUNT, BEAM_COLUMNS.cols),
    offsets: Int32Array.of(0, 1),
    sequences: Int32Array.of(0),
    penalties: random(1, CLASS_COUNT),
    depthChanges: zeros(1, CLASS_COUNT),
    endToken: 1,
    width: 2,
  };
  engine.beamStep(beamArgs, beams);
  const initial = random(1, HIDDEN_SIZE);
  const [hidden, cell] = [zeros(2, HIDDEN_SIZE), zeros(2, HIDDEN_SIZE)];
  const lstmWeights = {
    projected: random(CLASS_COUNT, 4 * HIDDEN_SIZE),
    recurrent: random(4 * HIDDEN_SIZE, HIDDEN_SIZE),
  };
  engine.lstmStep({ ...lstmWeights, beams, hidden: initial, cell: initial }, hidden, cell);

  const [embedded, attended] = [engine.allocateScratch(2, WIDTH), engine.allocateScratch(2, WIDTH)];
  engine.embedStep({ table: weight, beams, scale: 2, position: random(1, WIDTH) }, embedded);
  const cache = {
    keys: random(3, WIDTH),
    values: random(3, WIDTH),
    beams: zeros(3, BEAM_COLUMNS.cols),
  };
  const stepOffsets = Int32Array.of(0, 1, 3);
  engine.attentionStep({ queries: embedded, ...cache, stepOffsets, ...heads }, attended);

  const gradients = { tableGradient: table.grad!, recurrentGradient: recurrent.grad! };
  const results = { states, losses, ...gradients, updated, beams, hidden, attended };
  const checksums = Object.entries(results).map(async ([name, tensor]) => [
    name,
    computeChecksum(await engine.read(tensor)),
  ]);
  return Object.fromEntries(await Promise.all(checksums));
}

/** Sensitive to each value's magnitude, sign and index. No term is negative, so none cancel. */
function computeChecksum(values: Float32Array): number {
  return values.reduce((sum, value, i) => sum + (1 + (i % 7)) * (Math.abs(value) + value / 2), 0);
}

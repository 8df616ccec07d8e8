/**
 * Batched beam search. The engine extends the beams, and is read back every
 * `decodeStepsPerReadback` steps; finished and pruned hypotheses then leave the batch.
 */
import type { Tape } from "../../kernels/autograd-tape.js";
import { BEAM_COLUMNS, MASKED_SCORE } from "../../kernels/engine.js";
import { sliceRows, type Tensor } from "../../kernels/tensor.js";
import type { StepDecoder } from "../models/network.js";
import { arangeInt32 } from "../models/sparse-rows.js";
import type { Hypothesis } from "../reranking/reranker.js";
import { END_ID, START_ID } from "../tokens.js";

interface BeamSearchOptions {
  width: number;
  /** Maximum hypotheses returned per sequence. */
  nBest: number;
  /** In nats. A hypothesis this far below its sequence's best is pruned. */
  margin: number;
  maxTokens: number;
  /** [sequences, vocabulary] */
  penalties: Tensor;
  /** [1, vocabulary] */
  depthChanges: Tensor;
}

/** The unfinished hypotheses, grouped by sequence, best first. */
interface ActiveBeams {
  /** [rows, BEAM_COLUMNS.cols] */
  values: Float32Array;
  nodes: Int32Array;
  /** [groups + 1] */
  offsets: Int32Array;
  sequences: Int32Array;
}

const NO_NODE = -1;

/** A prefix tree in parallel arrays, which avoids garbage collection. A node is an index. */
class HypothesisTree {
  private readonly tokens: number[] = [];
  private readonly parents: number[] = [];
  /** For each sequence, its finished hypotheses, best first. */
  readonly finished: { node: number; score: number }[][];

  /** Node `i` is the root of sequence `i`. */
  constructor(sequences: number) {
    this.finished = Array.from({ length: sequences }, () => []);
    for (let root = 0; root < sequences; root++) this.addNode(NO_NODE, START_ID);
  }

  addNode(parent: number, token: number): number {
    this.parents.push(parent);
    return this.tokens.push(token) - 1;
  }

  finishHypothesis(sequence: number, node: number, score: number): void {
    const finished = this.finished[sequence];
    finished.splice(finished.findLastIndex((other) => other.score >= score) + 1, 0, {
      node,
      score,
    });
  }

  getHypothesis(last: number, score: number, isFinished: boolean): Hypothesis {
    const tokens = [];
    for (let node = last; this.parents[node] !== NO_NODE; node = this.parents[node])
      tokens.push(this.tokens[node]);
    return { tokens: tokens.reverse(), score, isFinished };
  }
}

function createInitialBeams(count: number): ActiveBeams {
  const values = new Float32Array(count * BEAM_COLUMNS.cols);
  for (let row = 0; row < count; row++) {
    values[row * BEAM_COLUMNS.cols + BEAM_COLUMNS.parent] = row;
    values[row * BEAM_COLUMNS.cols + BEAM_COLUMNS.token] = START_ID;
  }
  const sequences = arangeInt32(count);
  return { values, nodes: sequences, offsets: arangeInt32(count + 1), sequences };
}

/**
 * Runs `steps` decoder steps. Returns the beam slots: [steps, groups, width, BEAM_COLUMNS.cols].
 */
async function runDecodeSteps(
  tape: Tape,
  decoder: StepDecoder,
  { values, nodes, offsets, sequences }: ActiveBeams,
  steps: number,
  { width, penalties, depthChanges }: BeamSearchOptions,
  margin: number,
): Promise<Float32Array> {
  const { engine } = tape;
  const mark = engine.mark();
  const slots = sequences.length * width;
  const history = engine.allocateScratch(steps * slots, BEAM_COLUMNS.cols);
  let beams = tape.constant(values, nodes.length, BEAM_COLUMNS.cols);
  for (let step = 0; step < steps; step++) {
    if (step === 1) offsets = offsets.map((_, group) => group * width);
    const logits = decoder(beams, { queryOffsets: offsets, sequences });
    const out = sliceRows(history, step * slots, (step + 1) * slots);
    const args = { logits, beams, offsets, sequences, penalties, depthChanges, width, margin };
    engine.beamStep(Object.assign(args, { endToken: END_ID }), out);
    beams = out;
  }
  const result = await engine.read(history);
  engine.rewind(mark);
  return result;
}

/** Adds one step's `slots`, whose parents index `nodes`. Returns each slot's node, or `NO_NODE`. */
function recordStep(
  tree: HypothesisTree,
  nodes: Int32Array,
  sequences: Int32Array,
  slots: Float32Array,
  { width, nBest, margin }: BeamSearchOptions,
): Int32Array {
  const next = new Int32Array(sequences.length * width).fill(NO_NODE);
  for (let group = 0; group < sequences.length; group++) {
    const sequence = sequences[group];
    const finished = tree.finished[sequence];
    let best = finished.length > 0 ? finished[0].score : MASKED_SCORE;
    for (let slot = group * width; slot < (group + 1) * width; slot++) {
      const score = slots[slot * BEAM_COLUMNS.cols + BEAM_COLUMNS.score];
      // Scores never increase, so a slot below `nBest` finished hypotheses cannot overtake them.
      const minScore = finished.length >= nBest ? finished[nBest - 1].score : MASKED_SCORE;
      if (!(score > minScore && score > best - margin)) break;
      const parent = nodes[slots[slot * BEAM_COLUMNS.cols + BEAM_COLUMNS.parent] | 0];
      const token = slots[slot * BEAM_COLUMNS.cols + BEAM_COLUMNS.token] | 0;
      if (parent === NO_NODE || (token === END_ID && parent === sequence)) continue;
      if (token === END_ID) tree.finishHypothesis(sequence, parent, score);
      else next[slot] = tree.addNode(parent, token);
      best = Math.max(best, score);
    }
  }
  return next;
}

/** Moves the active slots to the front, in place. */
function compactActiveBeams(
  nodes: Int32Array,
  allSequences: Int32Array,
  slots: Float32Array,
  width: number,
): ActiveBeams {
  const sequences = new Int32Array(allSequences.length);
  const offsets = new Int32Array(allSequences.length + 1);
  let rows = 0;
  let groups = 0;
  for (let group = 0; group < allSequences.length; group++) {
    for (let slot = group * width; slot < (group + 1) * width; slot++) {
      if (nodes[slot] === NO_NODE) continue;
      for (let col = 0; col < BEAM_COLUMNS.cols; col++)
        slots[rows * BEAM_COLUMNS.cols + col] = slots[slot * BEAM_COLUMNS.cols + col];
      nodes[rows++] = nodes[slot];
    }
    if (rows === offsets[groups]) continue;
    sequences[groups++] = allSequences[group];
    offsets[groups] = rows;
  }
  return {
    values: slots.subarray(0, rows * BEAM_COLUMNS.cols),
    nodes: nodes.subarray(0, rows),
    offsets: offsets.subarray(0, groups + 1),
    sequences: sequences.subarray(0, groups),
  };
}

/** Returns each sequence's hypotheses, best first. Empty ones are dropped, so there may be none. */
export async function beamSearch(
  tape: Tape,
  decoder: StepDecoder,
  options: BeamSearchOptions,
): Promise<Hypothesis[][]> {
  const { width, maxTokens, penalties } = options;
  const tree = new HypothesisTree(penalties.rows);
  let active = createInitialBeams(penalties.rows);
  for (let stepCount = 0; stepCount <= maxTokens && active.nodes.length > 0;) {
    const steps = Math.min(maxTokens + 1 - stepCount, tape.engine.decodeStepsPerReadback);
    // The engine's best may be dropped here (an empty form, or a pruned node's child), so it may
    // prune only in single steps after the first.
    const margin = stepCount > 0 && steps === 1 ? options.margin : Infinity;
    const history = await runDecodeSteps(tape, decoder, active, steps, options, margin);
    const floatsPerStep = history.length / steps;
    let { nodes } = active;
    for (let offset = 0; offset < history.length; offset += floatsPerStep)
      nodes = recordStep(tree, nodes, active.sequences, history.subarray(offset), options);
    active = compactActiveBeams(nodes, active.sequences, history.subarray(-floatsPerStep), width);
    stepCount += steps;
  }
  return collectHypotheses(tree, active, options.nBest);
}

/** A sequence with no finished hypothesis gets its best unfinished one. */
function collectHypotheses(
  tree: HypothesisTree,
  active: ActiveBeams,
  count: number,
): Hypothesis[][] {
  const hypotheses = tree.finished.map((finished) =>
    finished.slice(0, count).map(({ node, score }) => tree.getHypothesis(node, score, true)),
  );
  active.sequences.forEach((sequence, group) => {
    if (hypotheses[sequence].length > 0) return;
    const row = active.offsets[group];
    const score = active.values[row * BEAM_COLUMNS.cols + BEAM_COLUMNS.score];
    hypotheses[sequence].push(tree.getHypothesis(active.nodes[row], score, false));
  });
  return hypotheses;
}

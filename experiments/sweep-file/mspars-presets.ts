/** The Transformer parser of Ge et al. (2019), at the published size and at smaller sizes. */
import type { SettingValues } from "../../protocol/api/sweep.js";
import type { SweepConfig } from "./schema.js";

function createPreset(dataset: string, method: string, settings: SettingValues): SweepConfig {
  const set = Object.fromEntries(Object.entries(settings).map(([name, value]) => [name, [value]]));
  return { dataset: [dataset], method: [method], set };
}

/** Settings that the paper omits follow OpenNMT's Transformer recipe. */
const PAPER_SETTINGS = {
  model: "transformer",
  layers: 6,
  embedding: 512,
  hidden: 2048,
  heads: 8,
  dropout: 0.1,
  batchTokens: 8192,
  steps: 250_000,
  rate: 0.001,
  warmup: 0.032,
  checkpoints: 50,
  average: 20,
  merges: 8000,
  // A step has about 370 pairs, and so eight shards.
  shardSize: 48,
};

const SMALL_SETTINGS = {
  model: "transformer",
  embedding: 64,
  hidden: 192,
  dropout: 0.05,
  batchTokens: 600,
  steps: 7500,
  rate: 0.006,
  merges: 1500,
  // For the methods that use a corpus.
  unlabeled: 24_000,
};

const BEST_SETTINGS = {
  ...SMALL_SETTINGS,
  embedding: 96,
  dropout: 0.1,
  batchTokens: 512,
  steps: 6000,
  rate: 0.004,
  average: 8,
  beam: 16,
  merges: 0,
  copy: true,
  predicateWords: true,
  evidence: true,
};

export const MSPARS_PRESETS: [string, SweepConfig][] = [
  ["mspars", createPreset("mspars-full", "supervised", PAPER_SETTINGS)],
  ["mspars-small", createPreset("mspars", "supervised", SMALL_SETTINGS)],
  ["mspars-best", createPreset("mspars", "self-train", BEST_SETTINGS)],
];

/** The schema of all run settings. Each method uses a subset and supplies its defaults. */
import { z } from "zod";
import { createUnknownNameError, formatDidYouMean } from "../common/did-you-mean.js";
import { InputError } from "../common/errors.js";
import { MAX_BEAM_WIDTH } from "../kernels/engine.js";
import { MODEL_NAMES } from "../parser/models/registry.js";
import { MAX_MERGES } from "../parser/tokenizers/bpe.js";

const intRange = (min: number, max: number): z.ZodInt => z.int().min(min).max(max);
const fractionSchema = z.number().min(0).max(1);

const settingsSchema = z.object({
  maxSteps: intRange(0, 1e9).describe("Shortens the schedule to about this many steps; 0 is off."),
  shardSize: intRange(1, 1024).describe("Maximum examples per gradient shard."),
  unlabeled: intRange(0, 1e9).describe("Number of training utterances in the unlabeled corpus."),
  schema: z.boolean().describe("Include all training forms' tokens in the target vocabulary."),
  stem: z.boolean().describe("Stem the English words of custom data."),
  probes: intRange(0, 1000).describe("Evaluations after step 0, for the learning curve."),

  checkpoints: intRange(1, 10000).describe("Number of evenly spaced checkpoints, for `average`."),
  average: intRange(1, 10000).describe("Number of final checkpoints averaged into the model."),

  model: z.enum(MODEL_NAMES).describe("Model architecture."),
  embedding: intRange(2, 1024).describe("Embedding dimension; also the Transformer's d_model."),
  hidden: intRange(2, 4096)
    .multipleOf(2)
    .describe("LSTM decoder size (up to 1024), or Transformer feed-forward size."),
  layers: intRange(1, 24).describe("Transformer layers in each of encoder and decoder."),
  heads: intRange(1, 64).describe("Transformer attention heads."),
  dropout: z.number().min(0).max(0.95).describe("Dropout rate."),
  rate: z.number().positive().max(1).describe("Peak learning rate."),
  batch: intRange(1, 16384).describe("Batch size of labeled steps, in examples."),
  beam: intRange(1, MAX_BEAM_WIDTH).describe("Beam width."),
  emaDecay: fractionSchema.describe("λ: the per-step decay of the EMA teacher."),

  merges: intRange(0, MAX_MERGES).describe("Number of BPE merges; 0 keeps whole words."),
  shareVocabulary: z.boolean().describe("Share source and target vocabulary and embeddings."),
  synthetic: z
    .enum(["none", "entity", "label", "both"])
    .describe("Synthetic pairs: substitute the entity, its type (`label`), or both."),
  copy: z.boolean().describe("Copy entities from the utterance with a pointer."),
  evidence: z.boolean().describe("Rerank the beam with counts from the labeled pairs."),
  predicateWords: z.boolean().describe("Add the embeddings of a predicate's words to its own."),

  epochs: intRange(1, 10000).describe("Number of labeled epochs."),
  batchTokens: intRange(0, 65536).describe("Labeled batch size in tokens; 0 uses `batch`."),
  optimizer: z.enum(["rmsprop", "adam"]).describe("Optimizer. Adam's betas are 0.9 and 0.98."),
  warmup: fractionSchema.describe(
    "Warmup fraction of the run, followed by inverse square root decay; 0 uses exponential decay.",
  ),
  frequency: intRange(1, 10000).describe("F: labeled epochs per unlabeled epoch."),
  unlabeledBatch: intRange(1, 16384).describe("Batch size of unlabeled steps, in examples."),
  auxiliaryWeight: fractionSchema.describe(
    "Learning rate multiplier of entity lexicon learning and the auto-encoder.",
  ),
  teacherWeight: fractionSchema.describe("Peak ω: learning rate multiplier on pseudo-labels."),

  steps: intRange(0, 1e8).describe(
    "Labeled steps, overriding `epochs`; for setnet-plus, steps per member. 0 uses the default.",
  ),
  members: intRange(1, 16).describe("Ensemble size."),
  rounds: intRange(0, 100).describe("Number of pseudo-labeling rounds."),
  smoothing: fractionSchema.describe("Label smoothing."),
  lexicon: z.boolean().describe("Add the embeddings of a word's aligned tokens to its own."),
  recombine: z.boolean().describe("Augment the data by recombining parts of labeled pairs."),
  rerank: z.boolean().describe("Constrain and rerank the beam with the lexicon and grammar."),
});

export type Settings = z.infer<typeof settingsSchema>;

export type TokenizerSettings = Pick<
  Settings,
  "merges" | "shareVocabulary" | "synthetic" | "copy" | "predicateWords" | "evidence"
>;

export function describeSettings(): { name: string; description: string; range: string }[] {
  return Object.entries(settingsSchema.shape).map(([name, schema]) => ({
    name,
    description: schema.description ?? "",
    range: describeRange(schema),
  }));
}

/** Derived from the validation schema, so that the two cannot diverge. */
function describeRange(schema: z.ZodType): string {
  if (schema instanceof z.ZodEnum) return `one of ${schema.options.join(", ")}`;
  const { type, minimum, exclusiveMinimum, maximum, multipleOf } = z.toJSONSchema(schema);
  if (type === "boolean") return "true or false";
  const integer = multipleOf ? `a multiple of ${multipleOf}` : "a whole number";
  const lowerBound = minimum === undefined ? `above ${exclusiveMinimum}, up` : `from ${minimum}`;
  return `${type === "integer" ? integer : "a number"} ${lowerBound} to ${maximum}`;
}

export function validateSettings(overrides: Record<string, unknown>): Partial<Settings> {
  const schemas = new Map<string, z.ZodType>(Object.entries(settingsSchema.shape));
  for (const [name, value] of Object.entries(overrides)) {
    const schema = schemas.get(name);
    if (!schema) throw createUnknownNameError("setting", name, [...schemas.keys()]);
    if (schema.safeParse(value).success) continue;
    const choices = schema instanceof z.ZodEnum ? schema.options.map(String) : [];
    throw new InputError(
      `Setting ${name} cannot be ${JSON.stringify(value)}.${formatDidYouMean(String(value), choices)} It is ${describeRange(schema)}.`,
    );
  }
  return overrides;
}

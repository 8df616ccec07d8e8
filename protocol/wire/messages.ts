/** Schemas of the worker protocol's message headers. States and gradients follow as raw floats. */
import * as z from "zod";
import { ABORT_EARLY } from "../../common/validation.js";
import type { RunInput } from "../../training/run-plan.js";
import type { TaskKind } from "../api/status.js";
import { settingValuesSchema } from "../api/sweep.js";
import { ProtocolError } from "./channel.js";

/** The coordinator's ping interval. Each side disconnects after several intervals without a frame. */
export const HEARTBEAT_INTERVAL_MS = 10_000;

/** Unlike `z.int()`, a failure aborts the validation of the enclosing array. */
const countSchema = z.custom<number>(
  (value) => Number.isSafeInteger(value) && (value as number) >= 0,
);
/** Bounded so that sums of worker-reported values stay finite: JSON cannot store Infinity. */
const amountSchema = z.number().nonnegative().max(1e12);
/** Accepts NaN, which indicates a diverged run rather than a protocol violation. */
const floatSchema = z.custom<number>((value) => typeof value === "number");
const rangeSchema = z.object({ start: countSchema, end: countSchema });
const tokensSchema = z.array(z.string()).readonly();
const pseudoLabelSchema = z.object({ tokens: z.array(countSchema), confidence: floatSchema });

export const pseudoLabelSetSchema = z.object({
  version: countSchema,
  labels: z.array(pseudoLabelSchema),
});

/** Loose, so that method-specific fields are preserved. */
const runInputSchema: z.ZodType<RunInput> = z.looseObject({
  method: z.string(),
  seed: z.number(),
  settings: settingValuesSchema,
  labeled: z.array(z.object({ utterance: tokensSchema, form: tokensSchema })),
  unlabeled: z.array(tokensSchema),
  schema: z.array(z.string()),
  unorderedOperators: z.array(z.string()),
});

/** `label` and `parse` are the two kinds of `decode` task. */
const taskOperationSchema = z.discriminatedUnion("kind", [
  z.object({ kind: z.literal("train"), budgetMs: amountSchema }),
  z.object({ kind: z.literal("gradient") }),
  /** A gradient on the batch of step `batchStep`, used only to verify the worker. */
  z.object({ kind: z.literal("verify"), batchStep: countSchema }),
  z.object({ kind: z.literal("label"), version: countSchema }),
  z.object({ kind: z.literal("parse"), role: z.enum(["student", "teacher", "final"]) }),
]);

/** An operation on the state at `step`. `range` is in steps, shards or batches. */
const taskSpecSchema = z.object({
  operation: taskOperationSchema,
  step: countSchema,
  range: rangeSchema,
});

const taskMessageSchema = z.object({
  type: z.literal("task"),
  id: countSchema,
  run: countSchema,
  spec: taskSpecSchema,
  /** The destination ranges of the message's floats in the worker's copy of the state. */
  ranges: z.array(rangeSchema),
  /** `definition` and `labels` are sent only if the worker has not cached them. */
  definition: z
    .object({ title: z.string(), reproducible: z.boolean(), input: runInputSchema })
    .optional(),
  labels: pseudoLabelSetSchema.optional(),
  /** The batches of a `parse` operation. */
  utterances: z.array(z.array(tokensSchema)).optional(),
});

const coordinatorMessageSchema = z.discriminatedUnion("type", [
  z.object({ type: z.literal("welcome") }),
  /** Permanent: the worker must not reconnect. Must stay readable across builds. */
  z.object({ type: z.literal("refused"), reason: z.string() }),
  z.object({ type: z.literal("ping") }),
  taskMessageSchema,
  /** Ends a `train` task after its current step. */
  z.object({ type: z.literal("preempt"), task: countSchema }),
  /** Acknowledges a large result, so that the worker may reuse its buffer. */
  z.object({ type: z.literal("result-ack"), task: countSchema }),
  /** The worker is assigned no more tasks. */
  z.object({ type: z.literal("quarantine"), reason: z.string() }),
  z.object({ type: z.literal("evict"), run: countSchema, scope: z.enum(["state", "run"]) }),
]);

/** The loss summed over some steps of the epoch that contains `step`. */
const epochLossSchema = z.object({ step: countSchema, sum: floatSchema, examples: amountSchema });

const taskOutputSchema = z.discriminatedUnion("kind", [
  /** Payload: the whole state at step `end`. */
  z.object({ kind: z.literal("train"), end: countSchema, losses: z.array(epochLossSchema) }),
  /** Payload: the gradient sum. */
  z.object({ kind: z.literal("gradient"), losses: z.array(epochLossSchema) }),
  /** Payload: the gradient sketch. */
  z.object({ kind: z.literal("verify") }),
  z.object({ kind: z.literal("label"), ...pseudoLabelSetSchema.shape }),
  z.object({
    kind: z.literal("parse"),
    parses: z.array(
      z.object({ form: z.array(z.string()), score: floatSchema, doubts: z.array(floatSchema) }),
    ),
  }),
]);

/** Replaces control characters, since these strings are written to logs and terminals. */
const createPrintableStringSchema = (maxLength: number): z.ZodType<string, string> =>
  z.string().transform((text) => text.slice(0, maxLength).replace(/[\p{Cc}\p{Cf}]/gu, " "));

/** Must stay readable across builds, so that a build mismatch can be reported. */
const helloSchema = z.object({
  type: z.literal("hello"),
  token: z.string(),
  buildHash: z.string(),
  name: createPrintableStringSchema(100),
  engine: createPrintableStringSchema(100),
  numericClass: createPrintableStringSchema(300),
  /** Constant across a worker's connections, which distinguishes a reconnection from a crash. */
  instance: createPrintableStringSchema(100).optional(),
  /** The reason if an earlier connection of this worker was quarantined. */
  setAside: createPrintableStringSchema(300).optional(),
});

const workerMessageSchema = z.discriminatedUnion("type", [
  helloSchema,
  /** Reply to a ping. It shows liveness, not task progress. */
  z.object({ type: z.literal("pong"), memoryBytes: countSchema.optional() }),
  z.object({ type: z.literal("progress") }),
  z.object({ type: z.literal("started"), task: countSchema }),
  /** Sent before the result, so that the next task's transfer overlaps with the result's. */
  z.object({
    type: z.literal("computed"),
    task: countSchema,
    busyMs: amountSchema,
    memoryBytes: countSchema.optional(),
  }),
  z.object({
    type: z.literal("result"),
    task: countSchema,
    output: taskOutputSchema,
    /** Includes throttling pauses, and excludes the time to load the run. */
    computeMs: amountSchema,
    numericClass: createPrintableStringSchema(300),
  }),
  z.object({
    type: z.literal("failed"),
    task: countSchema,
    reason: createPrintableStringSchema(1000),
  }),
  /** The worker accepts no more tasks. `disconnect` follows any result that is in progress. */
  z.object({ type: z.literal("draining") }),
  z.object({ type: z.literal("disconnect") }),
]);

export type TaskOperation = z.infer<typeof taskOperationSchema>;
export type TaskSpec = z.infer<typeof taskSpecSchema>;
export type TaskMessage = z.infer<typeof taskMessageSchema>;
export type TaskOutput = z.infer<typeof taskOutputSchema>;
export type EpochLoss = z.infer<typeof epochLossSchema>;
export type HelloMessage = z.infer<typeof helloSchema>;
export type CoordinatorMessage = z.infer<typeof coordinatorMessageSchema>;
export type WorkerMessage = z.infer<typeof workerMessageSchema>;
export type ResultMessage = Extract<WorkerMessage, { type: "result" }>;

export function getTaskKind({ kind }: TaskOperation): TaskKind {
  if (kind === "verify") return "gradient";
  return kind === "label" || kind === "parse" ? "decode" : kind;
}

/** The number of examples that a task trained on or decoded. */
export function countExamples(output: TaskOutput): number {
  if (output.kind === "verify") return 0;
  if ("losses" in output) return output.losses.reduce((sum, { examples }) => sum + examples, 0);
  return (output.kind === "label" ? output.labels : output.parses).length;
}

function createMessageParser<Message>(schema: z.ZodType<Message>): (header: unknown) => Message {
  return (header) => {
    const parsed = schema.safeParse(header, ABORT_EARLY);
    if (parsed.success) return parsed.data;
    // The path may contain keys chosen by the peer, so it is sanitized for logs.
    const [{ path, message }] = parsed.error.issues;
    const detail = createPrintableStringSchema(200).parse(`${path.join(".")}: ${message}`);
    throw new ProtocolError(`invalid message: ${detail}`);
  };
}

export const parseCoordinatorMessage = createMessageParser(coordinatorMessageSchema);
export const parseWorkerMessage = createMessageParser(workerMessageSchema);

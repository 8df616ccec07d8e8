/**
 * Checkpoints of unfinished runs, as checksummed safetensors files. The previous checkpoint is kept
 * as a fallback: training is deterministic, so resuming from either gives the same weights.
 */
import { createReadStream } from "node:fs";
import { rm, stat } from "node:fs/promises";
import { join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { deserialize, serialize } from "node:v8";
import { crc32 } from "node:zlib";
import * as z from "zod";
import { OperationalError } from "../common/errors.js";
import { viewAsBytes } from "../common/float-arrays.js";
import type { Range } from "../common/range.js";
import { curvePointSchema } from "../protocol/api/results.js";
import { pseudoLabelStatsSchema } from "../protocol/api/run-history.js";
import {
  pseudoLabelSetSchema,
  type TaskOperation,
  type TaskOutput,
} from "../protocol/wire/messages.js";
import { ignoreMissingFile, renameFile, writeFileAtomically } from "./atomic-files.js";
import { decodeSafetensors, encodeSafetensors, readMetadata } from "./safetensors.js";

const CHECKPOINT_FORMAT_VERSION = "2";
export const CHECKPOINTS_DIRECTORY = "checkpoints";
const REJECTED_SUFFIX = ".unused";
/** States are read and checksummed in chunks, so that the event loop is not blocked. */
const CHUNK_BYTES = 16 * 1024 * 1024;

const runProgressSchema = z.object({
  /** The build that started the run. For diagnosis only: any build may resume it. */
  buildHash: z.string(),
  /** See `hashPlan`. Checkpoints of 0.1.0 have none. */
  planHash: z.string().optional(),
  step: z.int().nonnegative(),
  labels: pseudoLabelSetSchema.optional(),
  aggregatedSteps: z.int(),
  /** The number of pseudo-labels that workers returned from `label` tasks. */
  shardedLabels: z.int(),
  retriedTasks: z.int(),
  numericClasses: z.array(z.string()),
  /** Worker instances whose results are in the state and have not been verified. */
  unverifiedWorkers: z.array(z.string()).optional(),
  seconds: z.number(),
  workerSeconds: z.number(),
  /** Keyed by each epoch's first step. */
  losses: z.record(z.string(), z.object({ sum: z.number(), examples: z.number() })),
  curve: z.array(curvePointSchema),
  teachers: z.array(pseudoLabelStatsSchema).default([]),
});

/** A run's committed state, excluding the float arrays. */
export type RunProgress = z.infer<typeof runProgressSchema>;

/** The output for some batches of an uncommitted decoding operation. The keys are serialized. */
export interface DecodedPartition {
  job: TaskOperation;
  range: Range;
  result: { answer: TaskOutput; numericClass: string };
}

export interface Checkpoint {
  progress: RunProgress;
  decoded: DecodedPartition[];
  state: Float32Array;
}

/** The run that a checkpoint must match. */
interface ExpectedRun {
  name: string;
  planHash: string;
  stateSize: number;
  totalSteps: number;
}

export class CheckpointStore {
  private readonly directory: string;
  /** By run name, the step of the latest checkpoint that was read or written. */
  private readonly storedSteps = new Map<string, number>();

  constructor(sweepDirectory: string) {
    this.directory = join(sweepDirectory, CHECKPOINTS_DIRECTORY);
  }

  async writeCheckpoint(runName: string, { progress, decoded, state }: Checkpoint): Promise<void> {
    const [latest, previous] = this.getCheckpointPaths(runName);
    const storedStep = this.storedSteps.get(runName) ?? 0;
    if (progress.step < storedStep)
      throw new Error(`step ${progress.step} must not replace step ${storedStep} in ${latest}`);
    const json = JSON.stringify({ ...progress, labels: undefined });
    const parts = [state, ...[progress.labels ?? {}, ...decoded].map(serializeAsFloats)];
    const file = encodeSafetensors({
      tensors: parts.map((values, index) => ({
        name: ["state", "labels"][index] ?? `decoded${index}`,
        shape: [1, values.length],
        values,
      })),
      metadata: {
        setnetFormat: CHECKPOINT_FORMAT_VERSION,
        progress: json,
        crc32: await computeChecksum(json, parts),
      },
    });
    // Rotate first, so that on a full disk the oldest checkpoint's space is freed for the new one.
    await ignoreMissingFile(renameFile(latest, previous));
    await writeFileAtomically(latest, file);
    this.storedSteps.set(runName, progress.step);
  }

  /**
   * Returns the newest intact checkpoint. A corrupt one is renamed and reported to `warn`. Throws
   * for one that has a newer format or does not match `run`, so that a restart does not overwrite
   * it.
   */
  async readLatestCheckpoint(
    run: ExpectedRun,
    warn: (message: string) => void,
  ): Promise<Checkpoint | undefined> {
    this.storedSteps.delete(run.name);
    for (const path of this.getCheckpointPaths(run.name)) {
      const bytes = await ignoreMissingFile(readLargeFile(path));
      if (!bytes) continue;
      const checkpoint = await decodeCheckpoint(bytes);
      const mismatch = checkpoint ? findMismatch(checkpoint, run) : findNewerFormat(bytes);
      if (mismatch) {
        throw new OperationalError(
          `its checkpoint ${path} ${mismatch}. Resume it with the version of setnet that wrote it, or delete ${join(this.directory, run.name)}.* to restart at step 0`,
        );
      }
      if (checkpoint) {
        this.storedSteps.set(run.name, checkpoint.progress.step);
        return checkpoint;
      }
      await renameFile(path, path + REJECTED_SUFFIX);
      warn(
        `The checkpoint ${path} is damaged. It is renamed to *${REJECTED_SUFFIX}, and the run resumes from an earlier checkpoint or from step 0.`,
      );
    }
    return undefined;
  }

  async removeCheckpoints(runName: string): Promise<void> {
    for (const path of this.getCheckpointPaths(runName))
      for (const suffix of ["", REJECTED_SUFFIX]) await rm(path + suffix, { force: true });
    this.storedSteps.delete(runName);
  }

  private getCheckpointPaths(runName: string): [latest: string, previous: string] {
    const base = join(this.directory, runName);
    return [`${base}.safetensors`, `${base}.previous.safetensors`];
  }
}

const serializationCache = new WeakMap<object, Float32Array>();

/** Padded to a multiple of 4 bytes. Cached, since pseudo-label sets are large and immutable. */
function serializeAsFloats(value: object): Float32Array {
  let floats = serializationCache.get(value);
  if (!floats) {
    const bytes = serialize(value);
    floats = new Float32Array(Math.ceil(bytes.length / 4));
    viewAsBytes(floats).set(bytes);
    serializationCache.set(value, floats);
  }
  return floats;
}

/** Reads only the metadata, since a newer format may store its tensors differently. */
function findNewerFormat(bytes: Uint8Array): string | undefined {
  const format = readMetadata(bytes)?.setnetFormat;
  return Number(format) > Number(CHECKPOINT_FORMAT_VERSION)
    ? `has format ${format}, and this version of setnet reads format ${CHECKPOINT_FORMAT_VERSION}`
    : undefined;
}

function findMismatch({ progress, state }: Checkpoint, run: ExpectedRun): string | undefined {
  const { step, planHash = run.planHash } = progress;
  if (state.length !== run.stateSize)
    return `has a state of ${state.length} floats, and the run needs ${run.stateSize}`;
  if (step > run.totalSteps) return `is at step ${step}, and the run has ${run.totalSteps} steps`;
  if (planHash !== run.planHash)
    return `has another vocabulary, layout or schedule (planHash ${planHash}, expected ${run.planHash})`;
  return undefined;
}

async function decodeCheckpoint(bytes: Uint8Array): Promise<Checkpoint | undefined> {
  try {
    const { tensors, metadata } = decodeSafetensors(bytes);
    const parts = tensors.map(({ values }) => values);
    const isValid =
      metadata.setnetFormat === CHECKPOINT_FORMAT_VERSION &&
      metadata.crc32 === (await computeChecksum(metadata.progress, parts));
    if (!isValid) return undefined;
    const [labels, ...decoded] = parts.slice(1).map((part) => deserialize(viewAsBytes(part)));
    const progress = JSON.parse(metadata.progress);
    if ("version" in labels) progress.labels = labels;
    return { progress: runProgressSchema.parse(progress), decoded, state: parts[0] };
  } catch {
    return undefined;
  }
}

async function computeChecksum(progress: string, parts: Float32Array[]): Promise<string> {
  let checksum = crc32(progress);
  for (const bytes of parts.map(viewAsBytes)) {
    for (let start = 0; start < bytes.length; start += CHUNK_BYTES) {
      if (start > 0) await setImmediate();
      checksum = crc32(bytes.subarray(start, start + CHUNK_BYTES), checksum);
    }
  }
  return checksum.toString(16);
}

/** `readFile` is limited to 2 GiB. */
async function readLargeFile(path: string): Promise<Uint8Array> {
  const bytes = new Uint8Array((await stat(path)).size);
  let length = 0;
  for await (const chunk of createReadStream(path, { highWaterMark: CHUNK_BYTES })) {
    bytes.set(chunk, length);
    length += chunk.length;
  }
  return bytes;
}

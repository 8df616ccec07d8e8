/** The library's `train`: runs an in-process coordinator with local worker processes. */
import { join } from "node:path";
import { z } from "zod";
import { InputError, OperationalError } from "../common/errors.js";
import type { Logger } from "../common/logger.js";
import { bootstrapCoordinator, type ClusterOptions } from "../coordinator/bootstrap.js";
import type { Coordinator } from "../coordinator/coordinator-api.js";
import type { CustomDataFiles } from "../datasets/custom/read-files.js";
import {
  customDataConfigSchema,
  pickCustomDataConfig,
} from "../experiments/sweep-file/custom-data-config.js";
import { buildSweep } from "../experiments/sweep-file/load-sweep.js";
import { validateSweepConfig } from "../experiments/sweep-file/schema.js";
import {
  callbackSchema,
  engineSchema,
  portSchema,
  stringSchema,
} from "../inference/argument-schemas.js";
import {
  createOptionsSchema,
  createUniformShape,
  validateArgument,
} from "../inference/option-schemas.js";
import type { EngineChoice } from "../kernels/node/engine-request.js";
import type { RunResult } from "../protocol/api/results.js";
import type {
  CoordinatorStatus,
  RunStatus,
  SweepStatus,
  WorkerStatus,
} from "../protocol/api/status.js";
import type { Sweep } from "../protocol/api/sweep.js";
import { prepareDirectoryRollback } from "../storage/cleanup.js";
import { isModelReadable } from "../storage/model-store.js";
import type { SettingValue } from "../training/run-plan.js";
import { planWorkers } from "../worker-node/device-assignment.js";
import { waitForAbort } from "../worker-node/shutdown-signal.js";
import { WorkerSupervisor } from "../worker-node/worker-supervisor.js";

const LOG_LEVELS = ["info", "warn", "error"] as const;

const RUN_OPTION_KEYS = ["method", "labeled", "seed", "set", "reproducible"] as const;

const trainOptionsSchema = createOptionsSchema({
  ...createUniformShape(["out", "embeddings", "dataDir", "mirror"], stringSchema),
  ...createUniformShape(["host", "tlsCert", "tlsKey", "publicUrl"], stringSchema),
  ...createUniformShape(["onNotice", "onDashboard", "onStatus"], callbackSchema),
  port: portSchema,
  engine: engineSchema,
  workers: z.int("give a whole number from 0").min(0),
  signal: z.instanceof(AbortSignal, { error: "give an AbortSignal" }),
  log: z.custom<Logger>(
    (log) => LOG_LEVELS.every((level) => typeof (log as Logger | null)?.[level] === "function"),
    `give an object with the functions ${LOG_LEVELS.join(", ")}`,
  ),
});

/** The `z.unknown()` values are validated later, by the sweep file's schema. */
const customTrainOptionsSchema = createOptionsSchema({
  ...createUniformShape(
    [...Object.keys(customDataConfigSchema.shape), ...RUN_OPTION_KEYS],
    z.unknown(),
  ),
  ...trainOptionsSchema.shape,
});

export interface TrainOptions extends ClusterOptions {
  /** Worker processes on this machine; by default one per core. With 0, remote workers must join. */
  workers?: number;
  engine?: EngineChoice;
  /** Stops training and stores its progress, so that the same call resumes it. */
  signal?: AbortSignal;
  /** Called once, with the dashboard's link. It holds the admin token: keep it out of logs. */
  onDashboard?(link: string): void;
  /** Called once the sweep is validated and queued, and then a few times a second. */
  onStatus?(status: CoordinatorStatus): void;
}

type OneOrMore<Value> = Value | Value[];

export interface OwnTraining extends CustomDataFiles, TrainOptions {
  /** By default `setnet-plus`. */
  method?: OneOrMore<string>;
  labeled?: OneOrMore<number | "all">;
  seed?: OneOrMore<number>;
  set?: Record<string, OneOrMore<SettingValue>>;
  /** Number of cross-validation folds, for the accuracy estimate and confidence calibration. */
  folds?: number;
  reproducible?: boolean;
}

export interface TrainOutcome {
  /** The run whose model `loadParser(out)` loads, and that model's directory. */
  shipped?: { result: RunResult; folder: string };
  /** Its state is still `running` if `signal` stopped it. */
  sweep: SweepStatus;
  /** The sweep's finished runs, including those of earlier invocations. */
  results: RunResult[];
  failed: RunStatus[];
  workers: WorkerStatus[];
}

/** Trains on your own pairs, and rejects if a run fails. `loadParser(out)` then loads the model. */
export function train(training: OwnTraining): Promise<TrainOutcome>;
/** Runs a sweep on a coordinator in this process, and resolves when all results are stored. */
export function train(sweep: Sweep, options: TrainOptions): Promise<TrainOutcome>;
export async function train(
  input: Sweep | OwnTraining,
  options: Partial<TrainOptions> = {},
): Promise<TrainOutcome> {
  if (typeof input !== "object" || input === null) {
    throw new InputError("Give an object with `train` and `out`, or a sweep from `loadSweep`.");
  }
  if (!("runs" in input)) return trainOnCustomData({ ...input, ...options });
  validateArgument(trainOptionsSchema, options, "options");
  if (!options.out)
    throw new InputError("After the sweep, give options with `out`, its directory.");
  return trainSweep(input, { ...options, out: options.out });
}

async function trainOnCustomData(training: OwnTraining): Promise<TrainOutcome> {
  validateArgument(customTrainOptionsSchema, training, "options");
  const { method, labeled, seed, set, reproducible } = training;
  if (!training.train || !training.out) {
    throw new InputError(
      "Give `train`, your pairs or their file, and `out`, the model's directory.",
    );
  }
  const config = { method, labeled, seed, set, reproducible, ...pickCustomDataConfig(training) };
  const overrides = validateSweepConfig(config, ([key]) => String(key));
  const outcome = await trainSweep(await buildSweep({}, overrides, training), training);
  // A failed trial precedes the run that depends on it, so the first failure is the root cause.
  const [failed] = outcome.failed;
  if (failed) throw new Error(`Training failed: ${failed.error}.`);
  return outcome;
}

/** Does not validate `options`, so the CLI may pass all of its flags. */
export async function trainSweep(sweep: Sweep, options: TrainOptions): Promise<TrainOutcome> {
  const removeIfUnused = await prepareDirectoryRollback(options.out);
  try {
    return await runLocalCluster(sweep, options);
  } catch (error) {
    await removeIfUnused();
    throw error;
  }
}

async function runLocalCluster(sweep: Sweep, options: TrainOptions): Promise<TrainOutcome> {
  const coordinator = await bootstrapCoordinator(options, { resumeSubmitted: false });
  let supervisor: WorkerSupervisor | undefined;
  try {
    const submitted = coordinator.submitSweep(sweep, { isMainSweep: true });
    const queued = await Promise.race([submitted, waitForAbort(options.signal)]);
    // Aborted during validation, which may wait for a download: there is no outcome yet.
    if (!queued) throw options.signal?.reason;

    options.onStatus?.(coordinator.getStatus());
    if (queued.state === "running") options.onDashboard?.(coordinator.dashboardLink);
    coordinator.onChange(() => options.onStatus?.(coordinator.getStatus()));
    const workerCount = queued.state === "running" ? options.workers : 0;
    const engineRequests = await planWorkers(options.engine ?? "auto", workerCount);
    supervisor = new WorkerSupervisor({
      engineRequests,
      getJoinLink: () => coordinator.localJoinLink,
      onNotice: (message) => options.onNotice?.(message),
    });
    await Promise.race([
      coordinator.waitForSweep(sweep.name),
      supervisor.failure,
      rejectWhenAllQuarantined(coordinator, engineRequests.length),
      waitForAbort(options.signal),
    ]);
    const outcome = collectOutcome(coordinator, sweep.name);
    if (outcome.sweep.state === "done") await validateStoredModels(outcome);
    return outcome;
  } finally {
    await supervisor?.stop();
    await coordinator.close();
  }
}

/** A model may have been deleted while later runs were training. */
async function validateStoredModels({ sweep, results }: TrainOutcome): Promise<void> {
  for (const { model } of results) {
    const path = join(sweep.folder, model);
    if (await isModelReadable(path)) continue;
    throw new OperationalError(
      `The model ${path} was deleted or damaged during training. The same command trains it again.`,
    );
  }
}

/** Never resolves. With no local workers it never rejects either, since remote ones may still join. */
function rejectWhenAllQuarantined(
  coordinator: Coordinator,
  localWorkerCount: number,
): Promise<never> {
  return new Promise((_, reject) => {
    if (localWorkerCount === 0) return;
    coordinator.onChange(() => {
      const { workers } = coordinator.getStatus();
      if (workers.length < localWorkerCount || workers.some(({ setAside }) => !setAside)) return;
      const [{ engine, setAside }] = workers;
      const message = `Every worker is quarantined, the first on ${engine} because ${setAside}. Choose another engine with --engine.`;
      reject(new OperationalError(message));
    });
  });
}

function collectOutcome(coordinator: Coordinator, name: string): TrainOutcome {
  const status = coordinator.getStatus();
  const runs = status.runs.filter((run) => run.sweep === name);
  const stored = new Map(coordinator.getResults(name).runs.map((run) => [run.id, run]));
  const sweep = status.sweeps.find((other) => other.name === name)!;
  const last = [...stored.values()].at(-1);
  const isInSweep = last && runs.some(({ id }) => id === last.id);
  return {
    shipped: isInSweep ? { result: last, folder: join(sweep.folder, last.model) } : undefined,
    sweep,
    results: runs.flatMap(({ id }) => stored.get(id) ?? []),
    failed: runs.filter((run) => run.state === "failed"),
    workers: status.workers,
  };
}

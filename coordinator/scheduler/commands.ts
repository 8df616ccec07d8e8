/** The side effects that the scheduler requests from its caller. */
import type { TaskSpec } from "../../protocol/wire/messages.js";
import type { Eviction, CacheDelta } from "./worker-cache-mirror.js";
import type { Verification, StageCommit } from "./scheduler-state.js";

export type SchedulerCommand<Result = unknown> =
  | {
      type: "task";
      worker: number;
      id: number;
      run: number;
      spec: TaskSpec;
      cacheDelta: CacheDelta;
      isRetry: boolean;
      verification?: Verification<Result>;
    }
  | { type: "preempt"; worker: number; task: number }
  | ({ type: "evict"; worker: number } & Eviction)
  /** Compute the reference gradient, then call `handleReferenceResult`. */
  | { type: "compute-reference"; verification: Verification<Result> }
  | { type: "quarantine"; worker: number; reason: string }
  /** The instance failed verification, so all state that includes its unverified results is invalid. */
  | { type: "record-faulty-worker"; instance: string }
  /** The run's last commit. All its workers that are still connected have been verified. */
  | { type: "finish-run"; commit: StageCommit<Result> }
  /** The run includes a faulty worker's results. It is removed, and must restart from step 0. */
  | { type: "taint-run"; run: number }
  | { type: "fail-run"; run: number; reason: string };

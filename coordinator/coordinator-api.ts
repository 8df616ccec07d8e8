/** The options and the interface of a coordinator. */
import type { Logger } from "../common/logger.js";
import type { CustomData } from "../datasets/custom/create-dataset.js";
import type { NetworkOptions } from "../http/listen-config.js";
import type { ModelInspector } from "../inference/inspector/inspector-api.js";
import type { SweepResults } from "../protocol/api/results.js";
import type { CoordinatorStatus, SweepStatus } from "../protocol/api/status.js";
import type { Sweep } from "../protocol/api/sweep.js";
import type { AuthRole } from "../storage/auth-tokens.js";
import type { Dataset } from "../training/dataset.js";

export interface CoordinatorOptions extends NetworkOptions {
  /** Holds the main sweep, the tokens, and each other sweep in `sweeps/NAME`. */
  directory: string;
  /** Workers with another build hash are rejected. */
  buildHash: string;
  /** Loads a dataset by name, or builds it from a sweep's custom data. */
  loadDataset(source: string | CustomData, signal: AbortSignal): Promise<Dataset>;
  /** Serves the dashboard's mispredictions and playground. The coordinator closes it. */
  inspector?: ModelInspector;
  /**
   * Whether to resume unfinished submitted sweeps, and to list the runs that a sweep finished
   * before this start. Default: true.
   */
  resumeSubmitted?: boolean;
  /** Aborts sweep planning, which `startCoordinator` and `submitSweep` wait for. */
  signal?: AbortSignal;
  log?: Logger;
}

export interface SubmitOptions {
  /** Stores the sweep in the output directory itself. It resumes only when resubmitted. */
  isMainSweep?: boolean;
  /** If a dataset cannot be loaded, retry periodically instead of throwing. */
  waitForData?: boolean;
}

export interface Coordinator {
  readonly joinLink: string;
  /** For workers on this machine. It bypasses any proxy. */
  readonly localJoinLink: string;
  /** Contains the admin token. */
  readonly dashboardLink: string;
  /**
   * Resolves once every run is validated and queued, or throws `InputError` before any training.
   * Resubmitting a name keeps its finished runs, resumes its unfinished ones and adds the new ones.
   */
  submitSweep(sweep: Sweep, options?: SubmitOptions): Promise<SweepStatus>;
  /** Cancels the named sweep or all unfinished ones, and returns their names. Checkpoints are kept. */
  cancelSweeps(name?: string): Promise<string[]>;
  /** Like `cancelSweeps`, but the sweep stays unfinished until it is resumed or resubmitted. */
  pauseSweeps(name?: string): Promise<string[]>;
  /** Resumes all paused sweeps, or the named one, which may also be cancelled. */
  resumeSweeps(name?: string): Promise<string[]>;
  /** Deletes a submitted sweep that has ended, with its directory, whose path it returns. */
  deleteSweep(name: string): Promise<string>;
  /** Replaces the tokens of `roles`, and closes the sockets authenticated with them. */
  rotateTokens(roles: readonly AuthRole[]): Promise<void>;
  getStatus(): CoordinatorStatus;
  /** All results in the sweep's directory, including those of earlier starts. */
  getResults(name: string): SweepResults;
  /** Calls `listener` after changes, debounced. Returns a function that unsubscribes. */
  onChange(listener: () => void): () => void;
  /** Resolves when the sweep has ended and is stored, or when the coordinator closes. */
  waitForSweep(name: string): Promise<SweepStatus>;
  /** Saves all committed work, then releases the port and the directory lock. */
  close(): Promise<void>;
}

/** Messages between the join page and its Web Worker. */
import type { WorkerEvent } from "../worker-core/worker-options.js";

export type PageCommand =
  | { type: "start"; link: string }
  | { type: "stop" }
  /** `dutyCycle` is the fraction of time spent computing, in (0, 1]. */
  | { type: "set-duty-cycle"; dutyCycle: number };

export type ThreadEvent =
  | WorkerEvent
  | { type: "engine"; name: string; reason: string }
  | { type: "stopped" }
  /** The worker stopped with an error that a retry would not fix. */
  | { type: "failed"; reason: string };

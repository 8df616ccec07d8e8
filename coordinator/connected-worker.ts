/** The counters and in-flight state references of one connected worker. */
import type { HelloMessage } from "../protocol/wire/messages.js";
import type { WorkerStatus } from "../protocol/api/status.js";
import type { StateRef } from "./runs/committed-state.js";
import type { Stopwatch } from "../common/stopwatch.js";
import type { WorkerConnection } from "./worker-connection.js";

export class ConnectedWorker {
  readonly info: Pick<HelloMessage, "name" | "engine" | "numericClass">;
  completedTaskCount = 0;
  processedExampleCount = 0;
  failedTaskCount = 0;
  busyMs = 0;
  quarantineReason?: string;
  /** The largest state size among the runs assigned to it so far. */
  maxResultFloats = 0;
  /** By task id, the state being sent to it. */
  readonly stateRefsByTask = new Map<number, StateRef>();
  private readonly connectedAt = performance.now();
  private readonly demandSecondsAtConnect: number;

  /** `demandStopwatch` runs while any run is scheduled. */
  constructor(
    readonly id: number,
    readonly connection: WorkerConnection,
    { name, engine, numericClass, setAside }: HelloMessage,
    private readonly demandStopwatch: Stopwatch,
  ) {
    this.info = { name, engine, numericClass };
    this.quarantineReason = setAside;
    this.demandSecondsAtConnect = demandStopwatch.elapsedSeconds;
  }

  /** Its identity in the activity log. */
  get activityFields(): { worker: number; name: string } {
    return { worker: this.id, name: this.info.name };
  }

  get logFields(): { worker: string; engine: string } {
    return { worker: this.info.name, engine: this.info.engine };
  }

  getStatus(task: WorkerStatus["task"]): WorkerStatus {
    const { id, info, connection } = this;
    return {
      id,
      ...info,
      task,
      tasksDone: this.completedTaskCount,
      examplesDone: this.processedExampleCount,
      faults: this.failedTaskCount,
      setAside: this.quarantineReason,
      connectedSeconds: (performance.now() - this.connectedAt) / 1000,
      busySeconds: this.busyMs / 1000,
      neededSeconds: this.demandStopwatch.elapsedSeconds - this.demandSecondsAtConnect,
      memoryBytes: connection.memoryBytes,
      bytesSent: connection.channel.bytesReceived,
      bytesReceived: connection.channel.bytesSent,
    };
  }
}

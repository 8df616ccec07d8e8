/** Worker metrics aggregated by engine. Counters are monotonic: they include disconnected workers. */
import type { EngineTotals, WorkerStatus } from "../../protocol/api/status.js";

const COUNTER_FIELDS = [
  "tasksDone",
  "faults",
  "examplesDone",
  "busySeconds",
  "bytesSent",
  "bytesReceived",
] as const;

/** Bounds label cardinality, since the engine name is untrusted input from the worker. */
const MAX_ENGINE_LABELS = 10;
const OTHER_ENGINE_LABEL = "other";

type CounterValues = Record<(typeof COUNTER_FIELDS)[number], number>;
type EngineMetrics = Omit<EngineTotals, "engine">;

const ZERO_GAUGES = { connected: 0, busy: 0, memoryBytes: 0 };

function createEngineMetrics(): EngineMetrics {
  return {
    ...ZERO_GAUGES,
    ...(Object.fromEntries(COUNTER_FIELDS.map((name) => [name, 0])) as CounterValues),
  };
}

export class WorkerMetricsAggregator {
  /** The catch-all entry always exists, so that a sum over engines is 0 rather than absent. */
  private readonly metricsByEngine = new Map([[OTHER_ENGINE_LABEL, createEngineMetrics()]]);
  private previousCounters = new Map<number, CounterValues>();

  /** `workers` lists all connected workers. Must also be called just before one is removed. */
  updateMetrics(workers: WorkerStatus[]): EngineTotals[] {
    for (const totals of this.metricsByEngine.values()) Object.assign(totals, ZERO_GAUGES);
    for (const worker of workers) {
      const totals = this.getEngineMetrics(worker.engine);
      const before = this.previousCounters.get(worker.id);
      for (const name of COUNTER_FIELDS) totals[name] += worker[name] - (before?.[name] ?? 0);
      totals.connected++;
      totals.busy += Number(worker.task !== undefined);
      totals.memoryBytes += worker.memoryBytes ?? 0;
    }
    this.previousCounters = new Map(workers.map((worker) => [worker.id, worker]));
    return [...this.metricsByEngine].map(([engine, totals]) => ({ engine, ...totals }));
  }

  private getEngineMetrics(engine: string): EngineMetrics {
    const { metricsByEngine } = this;
    if (!metricsByEngine.has(engine) && metricsByEngine.size < MAX_ENGINE_LABELS)
      metricsByEngine.set(engine, createEngineMetrics());
    return metricsByEngine.get(engine) ?? metricsByEngine.get(OTHER_ENGINE_LABEL)!;
  }
}

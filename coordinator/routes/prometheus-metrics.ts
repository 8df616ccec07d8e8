/** Prometheus metrics. No label identifies a run or a worker, so cardinality is bounded. */
import type { FastifyInstance } from "fastify";
import type * as Prometheus from "prom-client";
import { countOccurrences, sortBy } from "../../common/collections.js";
import { sum } from "../../common/math.js";
import {
  hasSweepEnded,
  RUN_STATES,
  SWEEP_STATES,
  type EngineTotals,
  type RunStatus,
  type CoordinatorStatus,
  type SweepStatus,
} from "../../protocol/api/status.js";

const MAX_SWEEP_LABELS = 20;

type MetricLabels = Record<string, string>;
/** A name that ends in `_total` defines a counter; any other, a gauge. */
type MetricDefinition<Subject> = [
  name: string,
  help: string,
  read: (subject: Subject) => number | undefined,
];

const ENGINE_METRICS: MetricDefinition<EngineTotals>[] = [
  ["workers", "Connected workers.", (subject) => subject.connected],
  ["workers_busy", "Workers that are computing a task.", (subject) => subject.busy],
  ["worker_memory_bytes", "Memory that the workers report.", (subject) => subject.memoryBytes],
  ["worker_tasks_total", "Tasks computed.", (subject) => subject.tasksDone],
  ["worker_faults_total", "Tasks that threw or were refused.", (subject) => subject.faults],
  ["worker_examples_total", "Examples trained on or decoded.", (subject) => subject.examplesDone],
  ["worker_busy_seconds_total", "Time spent computing.", (subject) => subject.busySeconds],
  ["worker_sent_bytes_total", "Bytes from workers.", (subject) => subject.bytesSent],
  ["worker_received_bytes_total", "Bytes to workers.", (subject) => subject.bytesReceived],
];

const SWEEP_METRICS: MetricDefinition<SweepStatus & { runStatuses: RunStatus[] }>[] = [
  ["sweep_runs", "Runs in the sweep.", (subject) => subject.runs],
  ["sweep_finished_runs", "Runs that have finished.", (subject) => subject.finishedRuns],
  ["sweep_progress_ratio", "The share of its work that is done.", (subject) => subject.progress],
  ["sweep_remaining_seconds", "Time left at the present pace.", (subject) => subject.secondsLeft],
  ["sweep_problem", "1 while its status names a problem.", (subject) => Number(!!subject.problem)],
  ["sweep_steps_total", "Training steps.", (subject) => subject.sinceStart.steps],
  [
    "sweep_aggregated_steps_total",
    "Steps split among workers.",
    (subject) => subject.sinceStart.aggregatedSteps,
  ],
  ["sweep_labels_total", "Pseudo-labels decoded.", (subject) => subject.sinceStart.shardedLabels],
  [
    "sweep_worker_seconds_total",
    "Time that workers spent on it.",
    (subject) => subject.sinceStart.workerSeconds,
  ],
  [
    "sweep_retried_tasks_total",
    "Tasks given out again.",
    (subject) => sum(subject.runStatuses.map((run) => run.retriedTasks)),
  ],
];

const PROCESS_METRICS: MetricDefinition<CoordinatorStatus["coordinator"]>[] = [
  ["resident_memory_bytes", "Resident memory.", (subject) => subject.memoryBytes],
  ["start_time_seconds", "When it started, in Unix time.", () => performance.timeOrigin / 1000],
  [
    "cpu_seconds_total",
    "User and system time.",
    () => sum(Object.values(process.cpuUsage())) / 1e6,
  ],
];

export function registerMetricsRoute(
  app: FastifyInstance,
  getStatus: () => CoordinatorStatus,
): void {
  app.get("/metrics", { config: { access: "metrics" } }, async (_request, reply) => {
    // Imported on demand, since few coordinators are scraped.
    const registry = buildRegistry(await import("prom-client"), getStatus());
    return reply.type(registry.contentType).send(await registry.metrics());
  });
}

function buildRegistry(
  { Counter, Gauge, Registry }: typeof Prometheus,
  { runs, sweeps, workerTotals, coordinator }: CoordinatorStatus,
): Prometheus.Registry {
  const registry = new Registry();
  function addMetrics<Subject>(
    prefix: string,
    definitions: MetricDefinition<Subject>[],
    subjects: [MetricLabels, Subject][],
  ): void {
    if (subjects.length === 0) return;
    for (const [name, help, read] of definitions) {
      const Metric = name.endsWith("_total") ? Counter : Gauge;
      const labelNames = Object.keys(subjects[0][0]);
      const metric = new Metric({ name: prefix + name, help, labelNames, registers: [registry] });
      for (const [labels, subject] of subjects) {
        const value = read(subject);
        if (value !== undefined) metric.inc(labels, value);
      }
    }
  }
  const addStates = (name: string, states: readonly string[], items: { state: string }[]): void => {
    const counts = countOccurrences(items.map(({ state }) => state));
    const subjects = states.map((state): [MetricLabels, number] => [
      { state },
      counts.get(state) ?? 0,
    ]);
    addMetrics("setnet_", [[name, `All ${name}, by state.`, Number]], subjects);
  };

  addStates("sweeps", SWEEP_STATES, sweeps);
  addStates("runs", RUN_STATES, runs);
  const runsBySweep = Map.groupBy(runs, (run) => run.sweep);
  const activeFirst = sortBy(sweeps.toReversed(), (sweep) => Number(hasSweepEnded(sweep)));
  addMetrics(
    "setnet_",
    SWEEP_METRICS,
    activeFirst
      .slice(0, MAX_SWEEP_LABELS)
      .map((sweep) => [
        { sweep: sweep.name },
        { ...sweep, runStatuses: runsBySweep.get(sweep.name) ?? [] },
      ]),
  );
  addMetrics(
    "setnet_",
    ENGINE_METRICS,
    workerTotals.map((totals) => [{ engine: totals.engine }, totals]),
  );
  addMetrics("process_", PROCESS_METRICS, [[{}, coordinator]]);
  return registry;
}

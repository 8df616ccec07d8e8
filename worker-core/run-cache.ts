/**
 * A worker's cache of run definitions, pseudo-labels and trainer states. The coordinator mirrors it,
 * sends only what is missing and decides evictions, so a task never has a cache miss.
 */
import type { Engine } from "../kernels/engine.js";
import { createRunPlan } from "../training/create-run-plan.js";
import type { PseudoLabelSet, Trainer, RunPlan } from "../training/run-plan.js";
import type { TaskMessage } from "../protocol/wire/messages.js";

export interface RunContext {
  title: string;
  plan: RunPlan;
  engine: Engine;
  trainer: Trainer;
  labels?: PseudoLabelSet;
}

type RunCacheEntry = Omit<RunContext, "trainer"> & { trainer?: Trainer };

export class RunCache {
  private readonly entries = new Map<number, RunCacheEntry>();

  constructor(private readonly getEngine: (reproducible: boolean) => Promise<Engine>) {}

  get isEmpty(): boolean {
    return this.entries.size === 0;
  }

  /** Applies the definition, labels and state ranges that `task` carries. `floats` holds the ranges' values. */
  async loadRun(task: TaskMessage, floats: Float32Array): Promise<RunContext> {
    if (task.definition) {
      const { title, reproducible, input } = task.definition;
      this.evictRun(task.run, "run");
      const engine = await this.getEngine(reproducible);
      this.entries.set(task.run, { title, engine, plan: createRunPlan(input) });
    }
    const cached = this.entries.get(task.run);
    if (!cached) throw new Error(`the definition of run ${task.run} was never sent`);
    cached.labels = task.labels ?? cached.labels;
    const trainer = (cached.trainer ??= cached.plan.createTrainer(cached.engine));
    if (task.ranges.length > 0) trainer.writeState(floats, task.ranges);
    return { ...cached, trainer };
  }

  evictRun(run: number, scope: "state" | "run"): void {
    const cached = this.entries.get(run);
    if (!cached) return;
    cached.trainer?.dispose();
    cached.trainer = undefined;
    if (scope === "run") this.entries.delete(run);
  }

  clear(): void {
    for (const run of this.entries.keys()) this.evictRun(run, "run");
  }
}

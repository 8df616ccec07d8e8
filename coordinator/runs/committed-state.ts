/**
 * A run's committed state, and the parameter server's update: `applyAggregatedGradients` reduces
 * the workers' gradients and applies the optimizer through `Trainer.applyGradients`.
 *
 * After a `train` result the state is one immutable array, which is sent and saved without copying.
 * An aggregated step moves it into the engine.
 */
import { type Range, getRangeLength } from "../../common/range.js";
import type { Engine } from "../../kernels/engine.js";
import type { FloatPool } from "../../protocol/wire/float-pool.js";
import type { PartialGradient, RunPlan, Trainer } from "../../training/run-plan.js";

/** Later commits do not modify these floats before `release`. Never releasing only forgoes pooling. */
export interface StateRef {
  /** One array for each range. */
  floats: Float32Array[];
  release(): void;
}

/** Returns to the pool when `refCount` reaches 0. The state itself holds the first reference. */
interface RefCountedArray {
  values: Float32Array;
  refCount: number;
}

export class CommittedState {
  private storage: RefCountedArray | { trainer: Trainer };
  /** All workers of a split step request the same ranges. */
  private readonly readCache = new Map<string, RefCountedArray>();

  constructor(
    private readonly plan: RunPlan,
    private readonly engine: Engine,
    private readonly pool: FloatPool,
    values: Float32Array,
  ) {
    this.storage = { values, refCount: 1 };
  }

  /** Takes ownership of `values`. */
  replaceState(values: Float32Array): void {
    this.dispose();
    this.storage = { values, refCount: 1 };
  }

  /** Takes ownership of the gradient arrays. */
  applyAggregatedGradients(step: number, gradients: PartialGradient[]): void {
    if ("values" in this.storage) {
      const trainer = this.plan.createTrainer(this.engine);
      trainer.writeState(this.storage.values);
      this.releaseArray(this.storage);
      this.storage = { trainer };
    }
    this.clearReadCache();
    this.storage.trainer.applyGradients(step, gradients);
    for (const { gradient } of gradients) this.pool.release(gradient);
  }

  async acquire(ranges = [{ start: 0, end: this.plan.stateSize }]): Promise<StateRef> {
    const sources: RefCountedArray[] = [];
    const floats: Float32Array[] = [];
    for (const range of ranges) {
      const { storage } = this;
      const source = "values" in storage ? storage : await this.readRange(storage.trainer, range);
      source.refCount++;
      sources.push(source);
      floats.push(
        source === storage ? storage.values.subarray(range.start, range.end) : source.values,
      );
    }
    return {
      floats,
      release: () => sources.splice(0).forEach((source) => this.releaseArray(source)),
    };
  }

  dispose(): void {
    if ("trainer" in this.storage) this.storage.trainer.dispose();
    else this.releaseArray(this.storage);
    this.storage = { values: new Float32Array(0), refCount: 1 };
    this.clearReadCache();
  }

  private async readRange(trainer: Trainer, range: Range): Promise<RefCountedArray> {
    const key = `${range.start} ${range.end}`;
    const array = this.readCache.get(key) ?? {
      values: await trainer.readState([range], this.pool.acquire(getRangeLength(range))),
      refCount: 1,
    };
    this.readCache.set(key, array);
    return array;
  }

  private clearReadCache(): void {
    for (const array of this.readCache.values()) this.releaseArray(array);
    this.readCache.clear();
  }

  private releaseArray(array: RefCountedArray): void {
    if (--array.refCount === 0) this.pool.release(array.values);
  }
}

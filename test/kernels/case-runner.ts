/** Runs a kernel test case on an engine. Imports neither Node nor vitest, so it runs in a browser. */
import { ArenaScope } from "../../kernels/arena-scope.js";
import type { BackwardFn, Engine } from "../../kernels/engine.js";
import { randomBits } from "../../common/random.js";
import { numel, type Tensor, view } from "../../kernels/tensor.js";

/** Determines a case's sizes and values. */
export interface CaseSampling {
  seed: number;
  /** Upper bound on each sampled dimension. */
  maxSize: number;
}

/** Results must not depend on the placement. */
export interface MemoryPlacement {
  /** Seeds each tensor's offset in its buffer. With 0, all tensors are aligned. */
  shift: number;
  /** Initial value of the guard margins, the outputs and the arena. */
  garbage: number;
}

/** The final contents of every tensor and gradient, including inputs. */
export type CaseResult = Record<string, Float32Array>;

export type KernelCase = (ctx: CaseContext) => void;

const MARGIN = 9;
const DIRTY_FLOATS = 1 << 18;

export class CaseContext {
  readonly tensors: { name: string; buffer: Tensor; start: number; size: number }[] = [];
  private counter = 0;

  constructor(
    readonly engine: Engine,
    private readonly sampling: CaseSampling,
    private readonly placement: MemoryPlacement,
  ) {}

  /** Uniform in [low, high]. */
  integer(low: number, high: number) {
    return low + (this.nextUint32() % (high - low + 1));
  }

  nextUint32() {
    return randomBits(this.sampling.seed, this.counter++);
  }

  size(limit = Infinity) {
    return this.integer(1, Math.min(limit, this.sampling.maxSize));
  }

  bernoulli(probability = 0.5) {
    return this.nextUint32() < probability * 2 ** 32;
  }

  indices(count: number, limit: number) {
    return Int32Array.from({ length: count }, () => this.integer(0, limit - 1));
  }

  offsets(count: number, length: () => number) {
    const offsets = new Int32Array(count + 1);
    for (let i = 0; i < count; i++) offsets[i + 1] = offsets[i] + length();
    return offsets;
  }

  uniform(count: number, spread = 1) {
    return Float32Array.from({ length: count }, () => spread * (this.nextUint32() / 2 ** 31 - 1));
  }

  /** Without `values`, the tensor is filled with `garbage`. */
  tensor(name: string, rows: number, cols: number, values?: ArrayLike<number>): Tensor {
    const { shift, garbage } = this.placement;
    const start = shift && 1 + (randomBits(shift, this.tensors.length) % 19);
    const contents = new Float32Array(start + rows * cols + MARGIN).fill(garbage);
    if (values) contents.set(values, start);
    const buffer = this.engine.allocate(1, contents.length);
    this.engine.write(buffer, contents);
    this.tensors.push({ name, buffer, start, size: rows * cols });
    return view(buffer, start, rows, cols);
  }

  constant(name: string, rows: number, cols: number, spread = 1) {
    return this.tensor(name, rows, cols, this.uniform(rows * cols, spread));
  }

  /** Randomly frozen. Otherwise it has a nonzero initial gradient, to test accumulation. */
  input(name: string, rows: number, cols: number, spread = 1): Tensor {
    const tensor = this.constant(name, rows, cols, spread);
    if (!this.bernoulli(0.75)) return tensor;
    return { ...tensor, grad: this.constant(`${name}.grad`, rows, cols) };
  }

  /** Runs the forward pass and, if `runsBackward`, the backward pass. */
  differentiate(
    rows: number,
    cols: number,
    forward: (out: Tensor) => BackwardFn,
    runsBackward = this.bernoulli(0.8),
  ) {
    const out = this.tensor("out", rows, cols);
    if (!runsBackward) return void forward(out);
    // The backward pass may overwrite it, so it is not part of the result.
    const grad = this.engine.allocateScratch(rows, cols);
    this.engine.write(grad, this.uniform(numel(grad)));
    const backward = forward({ ...out, grad });
    this.dirtyArena();
    backward();
  }

  dirtyArena() {
    using _scope = new ArenaScope(this.engine);
    const garbage = new Float32Array(DIRTY_FLOATS).fill(this.placement.garbage);
    this.engine.write(this.engine.allocateScratch(1, DIRTY_FLOATS), garbage);
  }
}

/** Throws if the engine writes outside a tensor. */
export async function runCase(
  engine: Engine,
  run: KernelCase,
  sampling: CaseSampling,
  placement: MemoryPlacement = { shift: 1, garbage: NaN },
): Promise<CaseResult> {
  using _scope = new ArenaScope(engine);
  const ctx = new CaseContext(engine, sampling, placement);
  try {
    ctx.dirtyArena();
    run(ctx);
    const contents = await Promise.all(ctx.tensors.map(({ buffer }) => engine.read(buffer)));
    const result: CaseResult = {};
    ctx.tensors.forEach(({ name, start, size }, i) => {
      const margins = [...contents[i].subarray(0, start), ...contents[i].subarray(start + size)];
      if (!margins.every((value) => Object.is(value, Math.fround(placement.garbage)))) {
        throw new Error(`out-of-bounds write next to ${name}`);
      }
      result[name] = contents[i].slice(start, start + size);
    });
    return result;
  } finally {
    for (const { buffer } of ctx.tensors) engine.release(buffer);
  }
}

/** A message per tensor whose error exceeds `tolerance` times its largest unmasked magnitude. */
export function findMismatches(
  actual: CaseResult,
  expected: CaseResult,
  tolerance = 3e-5,
): string[] {
  return Object.entries(expected).flatMap(([name, values]) => {
    // Exclude MASKED_SCORE.
    const scale = values.reduce(
      (max, value) => (Math.abs(value) < 1e8 ? Math.max(max, Math.abs(value)) : max),
      1,
    );
    const index = values.findIndex(
      (value, i) => !(Math.abs(actual[name][i] - value) <= tolerance * scale),
    );
    return index < 0
      ? []
      : [`${name}[${index}]: expected ${values[index]}, got ${actual[name][index]}`];
  });
}

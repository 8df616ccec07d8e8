import type { TensorMemory } from "./engine.js";

/** Some browsers lack `Symbol.dispose`. esbuild's lowering of `using` has the same fallback. */
const DISPOSE: typeof Symbol.dispose = Symbol.dispose ?? Symbol.for("Symbol.dispose");

/**
 * `using _scope = new ArenaScope(memory)` frees the rest of the block's scratch tensors on exit.
 * V8 takes about 0.5 µs per `using`, so per-token code and inner loops call `mark` and `rewind`.
 */
export class ArenaScope {
  private readonly mark: number;

  constructor(private readonly memory: TensorMemory) {
    this.mark = memory.mark();
  }

  [DISPOSE](): void {
    this.memory.rewind(this.mark);
  }
}

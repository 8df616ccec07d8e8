/**
 * Reverse-mode autodiff: runs operations eagerly with outputs in the engine's arena, and records
 * their backward functions. An output has a gradient only if an input does, so frozen layers cost
 * no backward work.
 */
import type {
  AttentionArgs,
  BackwardFn,
  CrossEntropyArgs,
  DropoutArgs,
  Engine,
  LayerNormArgs,
  LinearArgs,
  LstmArgs,
  SparseRows,
} from "./engine.js";
import { type Tensor, withGrad } from "./tensor.js";

export class Tape {
  private readonly backwardFns: BackwardFn[] = [];
  private readonly gradsToZero: Tensor[] = [];

  constructor(readonly engine: Engine) {}

  constant(values: Float32Array, rows: number, cols: number): Tensor {
    const out = this.engine.allocateScratch(rows, cols);
    this.engine.write(out, values);
    return out;
  }

  gather(table: Tensor, rows: SparseRows): Tensor {
    return this.recordOperation(rows.offsets.length - 1, table.cols, [table], (out) =>
      this.engine.gather(table, rows, out),
    );
  }

  dropout(input: Tensor, dropout: DropoutArgs | undefined): Tensor {
    if (!dropout?.rate) return input;
    return this.recordOperation(input.rows, input.cols, [input], (out) =>
      this.engine.dropout(input, dropout, out),
    );
  }

  /** `base + dropout(branch)`: a residual connection. */
  add(base: Tensor, branch: Tensor, dropout?: DropoutArgs): Tensor {
    const { engine } = this;
    return this.recordOperation(base.rows, base.cols, [base, branch], (out) => {
      const backward = dropout ? engine.dropout(branch, dropout, out) : this.copy(branch, out);
      engine.axpby(out, base, 1, 1);
      return () => {
        this.accumulateGrad(out, base);
        backward();
      };
    });
  }

  layerNorm(args: LayerNormArgs): Tensor {
    const { input, gain, bias } = args;
    return this.recordOperation(input.rows, input.cols, [input, gain, bias], (out) =>
      this.engine.layerNorm(args, out),
    );
  }

  linear(args: LinearArgs): Tensor {
    const { input, weight } = args.terms[0];
    const inputs = [args.bias];
    for (const term of args.terms) inputs.push(term.input, term.weight);
    return this.recordOperation(input.rows, weight.rows, inputs, (out) =>
      this.engine.linear(args, out),
    );
  }

  lstm(args: LstmArgs): Tensor {
    const inputs = [args.projected, args.recurrent, args.initial];
    return this.recordOperation(args.tokens.length, args.recurrent.rows / 4, inputs, (out) =>
      this.engine.lstm(args, out),
    );
  }

  attention(args: AttentionArgs): Tensor {
    const { queries, keys, values } = args;
    return this.recordOperation(queries.rows, queries.cols, [queries, keys, values], (out) =>
      this.engine.attention(args, out),
    );
  }

  /** Per-row losses, [n, 1]. `backward` differentiates the sum of all losses on the tape. */
  crossEntropy(args: CrossEntropyArgs): Tensor {
    this.zeroGrads();
    const out = this.engine.allocateScratch(args.logits.rows, 1);
    const backward = this.engine.crossEntropy(args, out);
    if (args.logits.grad) this.backwardFns.push(backward);
    return out;
  }

  backward(): void {
    this.zeroGrads();
    for (const backward of this.backwardFns.splice(0).reverse()) backward();
  }

  private copy(input: Tensor, out: Tensor): BackwardFn {
    this.engine.copy(input, out);
    return () => this.accumulateGrad(out, input);
  }

  private accumulateGrad(out: Tensor, input: Tensor): void {
    if (input.grad) this.engine.axpby(input.grad, out.grad!, 1, 1);
  }

  /** Deferred, so that a GPU zeroes all gradients in one dispatch. */
  private zeroGrads(): void {
    for (const grad of this.gradsToZero.splice(0)) this.engine.zero(grad);
  }

  private recordOperation(
    rows: number,
    cols: number,
    inputs: (Tensor | undefined)[],
    forward: (out: Tensor) => BackwardFn,
  ): Tensor {
    const value = this.engine.allocateScratch(rows, cols);
    if (!inputs.some((input) => input?.grad)) {
      forward(value);
      return value;
    }
    const out = withGrad(value, this.engine.allocateScratch(rows, cols));
    this.gradsToZero.push(out.grad!);
    this.backwardFns.push(forward(out));
    return out;
  }
}

/**
 * The `tensorflow` engine: standard operations with TensorFlow.js autodiff, on the current backend.
 * On the `cpu` backend it is the reference engine that tests compare the others with.
 */
import type * as tfjs from "@tensorflow/tfjs-core";
import {
  type BackwardFn,
  BEAM_COLUMNS,
  type Engine,
  type LstmStepArgs,
  type OptimizerStepArgs,
} from "../engine.js";
import { numel, type Tensor } from "../tensor.js";
import * as operations from "./operations.js";
import { TensorflowMemory, type TensorflowModule } from "./memory.js";

const MIN_MOMENT = 1e-30;

export function createTensorflowEngine(tf: TensorflowModule): Engine {
  return new TensorflowEngine(tf);
}

class TensorflowEngine extends TensorflowMemory implements Engine {
  readonly name = "tensorflow";
  readonly numericClass = `tensorflow.js ${this.tf.version_core} on ${this.tf.getBackend()}`;
  readonly decodeStepsPerReadback = 4;

  gather: Engine["gather"] = (table, rows, out) => {
    if (rows.ids.length > 0)
      return this.runOperation([table], out, (x) => operations.gather(this.tf, x, rows));
    this.zero(out);
    return () => {};
  };

  dropout: Engine["dropout"] = (input, dropout, out) => {
    const { tf } = this;
    const mask = operations.createDropoutMask(dropout, numel(input));
    return this.runOperation([input], out, (x) => tf.mul(x, tf.tensor(mask, x.shape)));
  };

  linear: Engine["linear"] = ({ terms, bias, activation }, out) => {
    const { tf } = this;
    const inputs = terms.flatMap(({ input, weight }) => [input, weight]);
    return this.runOperation(bias ? [...inputs, bias] : inputs, out, (...values) => {
      const products = terms.map((_, i) =>
        tf.matMul(values[2 * i], values[2 * i + 1], false, true),
      );
      const sum = [...products, ...values.slice(inputs.length)].reduce((a, b) => tf.add(a, b));
      return activation ? tf[activation](sum) : sum;
    });
  };

  layerNorm: Engine["layerNorm"] = ({ input, gain, bias }, out) =>
    this.runOperation([input, gain, bias], out, (x, g, b) =>
      operations.layerNorm(this.tf, x, g, b),
    );

  lstm: Engine["lstm"] = (args, out) => {
    const inputs = [args.projected, args.recurrent, ...(args.initial ? [args.initial] : [])];
    return this.runOperation(inputs, out, (projected, recurrent, initial) =>
      operations.lstm(this.tf, args, projected, recurrent, initial),
    );
  };

  attention: Engine["attention"] = (args, out) =>
    this.runOperation([args.queries, args.keys, args.values], out, (queries, keys, values) =>
      operations.attention(this.tf, args, queries, keys, values),
    );

  crossEntropy: Engine["crossEntropy"] = ({ logits, targets, smoothing }, out) =>
    this.runOperation([logits], { ...out, grad: undefined }, (x) =>
      operations.crossEntropy(this.tf, x, targets, smoothing),
    );

  lstmStep(args: LstmStepArgs, hidden: Tensor, cell: Tensor): void {
    const { tf } = this;
    tf.tidy(() => {
      const columns = tf.unstack(this.getValues(args.beams), 1);
      const gatherBy = (table: Tensor, column: number): tfjs.Tensor =>
        tf.gather(this.getValues(table), tf.cast(columns[column], "int32"));
      const next = operations.lstmCell(
        tf,
        gatherBy(args.projected, BEAM_COLUMNS.token),
        this.getValues(args.recurrent),
        gatherBy(args.hidden, BEAM_COLUMNS.parent),
        gatherBy(args.cell, BEAM_COLUMNS.parent),
      );
      this.setValues(hidden, next[0]);
      this.setValues(cell, next[1]);
    });
  }

  embedStep: Engine["embedStep"] = (args, out) => {
    const { tf } = this;
    this.runOperation([args.table, args.beams, args.position], out, (table, beams, position) => {
      const tokens = tf.cast(tf.unstack(beams, 1)[BEAM_COLUMNS.token], "int32");
      return tf.add(tf.mul(tf.gather(table, tokens), args.scale), position);
    });
  };

  attentionStep: Engine["attentionStep"] = (args, out) => {
    const inputs = [args.queries, args.keys, args.values, args.beams];
    this.runOperation(inputs, out, (queries, keys, values, beams) =>
      operations.attentionStep(this.tf, args, queries, keys, values, beams),
    );
  };

  beamStep: Engine["beamStep"] = (args, out) => {
    const inputs = [args.logits, args.beams, args.penalties, args.depthChanges];
    this.runOperation(inputs, out, (logits, beams, penalties, depthChanges) =>
      operations.beamStep(this.tf, args, logits, beams, penalties, depthChanges),
    );
  };

  optimizerStep(args: OptimizerStepArgs): void {
    const { tf } = this;
    const updateMoment = (moment: Tensor, value: tfjs.Tensor, decay: number): tfjs.Tensor => {
      const average = this.computeAxpby(moment, value, decay, 1 - decay);
      const flushed = tf.where(
        tf.less(tf.abs(average), MIN_MOMENT),
        tf.zerosLike(average),
        average,
      );
      this.setValues(moment, flushed);
      return flushed;
    };
    tf.tidy(() => {
      const scaled = tf.mul(tf.reshape(this.getValues(args.gradient), [-1]), args.gradientScale);
      const gradient = tf.clipByValue(scaled, -args.clip, args.clip);
      const secondMoment = updateMoment(args.secondMoment, tf.square(gradient), args.beta2);
      const direction = args.momentum
        ? updateMoment(args.momentum.firstMoment, gradient, args.momentum.beta1)
        : gradient;
      const step = tf.div(direction, tf.add(tf.sqrt(secondMoment), args.epsilon));
      this.setValues(args.weights, this.computeAxpby(args.weights, step, 1, -args.learningRate));
    });
  }

  axpby(target: Tensor, source: Tensor, beta: number, alpha: number): void {
    this.tf.tidy(() =>
      this.setValues(target, this.computeAxpby(target, this.getValues(source), beta, alpha)),
    );
  }

  /** `beta * target + alpha * value`, flattened. */
  private computeAxpby(
    target: Tensor,
    value: tfjs.Tensor,
    beta: number,
    alpha: number,
  ): tfjs.Tensor {
    const { tf } = this;
    const scaledTarget = tf.mul(tf.reshape(this.getValues(target), [-1]), beta);
    return tf.add(scaledTarget, tf.mul(tf.reshape(value, [-1]), alpha));
  }

  /**
   * The backward pass recomputes `forward`, because TensorFlow.js keeps no tape between calls.
   * Without `out.grad`, it differentiates the sum of `out`.
   */
  private runOperation(
    inputs: Tensor[],
    out: Tensor,
    forward: (...values: tfjs.Tensor2D[]) => tfjs.Tensor,
  ): BackwardFn {
    const { tf } = this;
    tf.tidy(() => this.setValues(out, forward(...inputs.map((input) => this.getValues(input)))));
    return () =>
      tf.tidy(() => {
        const values = inputs.map((input) => this.getValues(input));
        const trainable = inputs.flatMap(({ grad }, i) =>
          grad ? [{ grad, value: values[i] }] : [],
        );
        if (trainable.length === 0) return;
        const gradients = tf.grads(() => forward(...values))(
          trainable.map(({ value }) => value),
          out.grad && this.getValues(out.grad),
        );
        trainable.forEach(({ grad }, i) => {
          const gradient = tf.reshape(gradients[i], [grad.rows, grad.cols]);
          this.setValues(grad, tf.add(this.getValues(grad), gradient));
        });
      });
  }
}

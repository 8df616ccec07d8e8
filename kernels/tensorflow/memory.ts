/**
 * Mutable memory with views, on TensorFlow.js's immutable tensors. A buffer is a list of the
 * segments last written to it, so a write to a view does not copy the rest.
 */
import type * as tfjs from "@tensorflow/tfjs-core";
import type { TensorMemory } from "../engine.js";
import { numel, type Tensor } from "../tensor.js";

/** TensorFlow.js, with a backend selected and gradients registered. */
export type TensorflowModule = typeof tfjs;

/** Element `i` of the buffer, for `i` in [start, end), is `values[i - origin]`. */
interface BufferSegment {
  start: number;
  end: number;
  origin: number;
  values: tfjs.Tensor;
}

/** Sorted and disjoint. Gaps between segments are zero. */
type SegmentedBuffer = BufferSegment[];

export class TensorflowMemory implements TensorMemory {
  private readonly allocated = new Set<SegmentedBuffer>();
  private readonly arena: SegmentedBuffer[] = [];

  constructor(protected readonly tf: TensorflowModule) {}

  allocate(rows: number, cols: number): Tensor {
    const buffer: SegmentedBuffer = [];
    this.allocated.add(buffer);
    return { buffer, offset: 0, rows, cols };
  }

  release(tensor: Tensor): void {
    const buffer = tensor.buffer as SegmentedBuffer;
    if (!this.allocated.delete(buffer)) throw new Error("the released tensor is not allocated");
    disposeSegments(buffer);
  }

  allocateScratch(rows: number, cols: number): Tensor {
    const buffer: SegmentedBuffer = [];
    this.arena.push(buffer);
    return { buffer, offset: 0, rows, cols };
  }

  mark(): number {
    return this.arena.length;
  }

  rewind(mark: number): void {
    this.arena.splice(mark).forEach(disposeSegments);
  }

  write(target: Tensor, values: Float32Array): void {
    // Copy, because the cpu backend would alias the caller's array.
    this.tf.tidy(() => this.setValues(target, this.tf.tensor1d(values.slice())));
  }

  async read(source: Tensor): Promise<Float32Array> {
    const values = this.tf.tidy(() => this.getValues(source));
    try {
      return (await values.data<"float32">()).slice();
    } finally {
      values.dispose();
    }
  }

  zero(target: Tensor): void {
    this.replaceSegments(target, []);
  }

  copy(source: Tensor, target: Tensor): void {
    this.tf.tidy(() => this.setValues(target, this.getValues(source)));
  }

  dispose(): void {
    this.rewind(0);
    this.allocated.forEach(disposeSegments);
    this.allocated.clear();
  }

  /** Call within `tidy`. */
  protected getValues(tensor: Tensor): tfjs.Tensor2D {
    const { tf } = this;
    const end = tensor.offset + numel(tensor);
    const parts: tfjs.Tensor[] = [];
    let cursor = tensor.offset;
    for (const segment of tensor.buffer as SegmentedBuffer) {
      if (segment.end <= cursor || segment.start >= end || cursor === end) continue;
      if (segment.start > cursor) parts.push(tf.zeros([segment.start - cursor]));
      const start = Math.max(cursor, segment.start);
      cursor = Math.min(end, segment.end);
      const isFull = cursor - start === segment.values.size;
      parts.push(
        isFull ? segment.values : tf.slice(segment.values, start - segment.origin, cursor - start),
      );
    }
    if (cursor < end || parts.length === 0) parts.push(tf.zeros([end - cursor]));
    return tf.reshape(tf.concat(parts), [tensor.rows, tensor.cols]);
  }

  /** Call within `tidy`. */
  protected setValues(target: Tensor, values: tfjs.Tensor): void {
    const { offset } = target;
    const flat = this.tf.keep(this.tf.reshape(values, [numel(target)]));
    this.replaceSegments(target, [
      { start: offset, end: offset + flat.size, origin: offset, values: flat },
    ]);
  }

  private replaceSegments(target: Tensor, replacement: BufferSegment[]): void {
    const segments = target.buffer as SegmentedBuffer;
    const start = target.offset;
    const end = start + numel(target);
    const first = segments.findLastIndex((segment) => segment.end <= start) + 1;
    const overlapping = segments.slice(first).filter((segment) => segment.start < end);
    // A clone shares its data, and counts as a reference to it.
    const trim = (segment: BufferSegment, bounds: Partial<BufferSegment>): BufferSegment => ({
      ...segment,
      ...bounds,
      values: this.tf.keep(this.tf.clone(segment.values)),
    });
    const [head, tail] = [overlapping[0], overlapping.at(-1)!];
    const before = head?.start < start ? [trim(head, { end: start })] : [];
    const after = tail?.end > end ? [trim(tail, { start: end })] : [];
    disposeSegments(
      segments.splice(first, overlapping.length, ...before, ...replacement, ...after),
    );
  }
}

function disposeSegments(segments: SegmentedBuffer): void {
  for (const segment of segments.splice(0)) segment.values.dispose();
}

/** A row-major float32 matrix in an engine's memory. Views are zero-copy. */
export interface Tensor {
  /** Opaque, engine-specific handle. */
  readonly buffer: unknown;
  /** In floats from the start of `buffer`, with no alignment requirement. */
  readonly offset: number;
  readonly rows: number;
  readonly cols: number;
  /** Backward passes accumulate the gradient here. Absent for a constant. */
  readonly grad?: Tensor;
}

/** Gives all tensors one V8 hidden class, which keeps property access monomorphic. */
export function createTensor(
  buffer: unknown,
  offset: number,
  rows: number,
  cols: number,
  grad?: Tensor,
): Tensor {
  return { buffer, offset, rows, cols, grad };
}

export function withGrad({ buffer, offset, rows, cols }: Tensor, grad?: Tensor): Tensor {
  return createTensor(buffer, offset, rows, cols, grad);
}

/** Throws unless `values` has one element for each of `target`. */
export function validateWriteLength(target: Tensor, { length }: Float32Array): void {
  if (length !== numel(target))
    throw new RangeError(`values.length: expected ${target.rows}x${target.cols}, got ${length}`);
}

export function numel(tensor: Tensor): number {
  return tensor.rows * tensor.cols;
}

/** A `[rows, cols]` view of `tensor` and its gradient, starting at element `start`. */
export function view(tensor: Tensor, start: number, rows: number, cols: number): Tensor {
  if (start < 0 || start + rows * cols > numel(tensor)) {
    throw new RangeError(`${rows}x${cols} view at ${start} is outside [0, ${numel(tensor)})`);
  }
  const grad = tensor.grad && view(tensor.grad, start, rows, cols);
  return createTensor(tensor.buffer, tensor.offset + start, rows, cols, grad);
}

/** A view of rows [start, end). */
export function sliceRows(tensor: Tensor, start: number, end: number): Tensor {
  return view(tensor, start * tensor.cols, end - start, tensor.cols);
}

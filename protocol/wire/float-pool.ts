/** The allocator serves smaller arrays from memory that is already mapped. */
const MIN_POOLED_LENGTH = 2 ** 22;

export function isPoolable(floats: Float32Array): boolean {
  return floats.length >= MIN_POOLED_LENGTH;
}

/**
 * A pool of large arrays. A new array page-faults, which costs several times more than filling it,
 * and a discarded one is freed only by a later garbage collection.
 */
export class FloatPool {
  private freeArrays: Float32Array[] = [];

  constructor(private readonly maxFreeArrays: number) {}

  /** The contents are uninitialized. */
  acquire(length: number): Float32Array {
    const index = this.freeArrays.findIndex((array) => array.length === length);
    return index < 0 ? new Float32Array(length) : this.freeArrays.splice(index, 1)[0];
  }

  /** The caller must not access `floats` afterwards. */
  release(floats: Float32Array): void {
    if (isPoolable(floats))
      this.freeArrays = [...this.freeArrays, floats].slice(-this.maxFreeArrays);
  }

  clear(): void {
    this.freeArrays = [];
  }
}

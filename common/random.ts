/**
 * Counter-based PRNG, the source of all randomness: 32 bits for each (key, counter). Every engine
 * implements the same function, so dropout masks are identical across engines.
 */
export function randomBits(key: number, counter: number): number {
  let bits = Math.imul(counter, 0x9e3779b1) ^ key;
  bits = Math.imul(bits ^ (bits >>> 16), 0x7feb352d);
  bits = Math.imul(bits ^ (bits >>> 15), 0x846ca68b);
  return (bits ^ (bits >>> 16)) >>> 0;
}

/** Derives the key of a random stream, as in `hashKey(seed, "dropout", step, shard)`. */
export function hashKey(...parts: (number | string)[]): number {
  const text = parts.join("/");
  let key = 0x5e7;
  for (let i = 0; i < text.length; i++) key = randomBits(key, text.charCodeAt(i));
  return key;
}

export class Random {
  private readonly key: number;
  private counter = 0;

  constructor(...parts: (number | string)[]) {
    this.key = hashKey(...parts);
  }

  nextUint32(): number {
    return randomBits(this.key, this.counter++);
  }

  /** Uniform in [0, 1). */
  nextFloat(): number {
    return this.nextUint32() / 0x100000000;
  }

  nextBernoulli(probability: number): boolean {
    return this.nextFloat() < probability;
  }

  choice<T>(items: readonly T[]): T {
    return items[Math.floor(this.nextFloat() * items.length)];
  }

  toShuffled<T>(items: readonly T[]): T[] {
    const result = [...items];
    for (let i = result.length - 1; i > 0; i--) {
      const j = Math.floor(this.nextFloat() * (i + 1));
      [result[i], result[j]] = [result[j], result[i]];
    }
    return result;
  }
}

/**
 * Deterministic math. `Math.exp`, `Math.log` and `Math.pow` may differ in the last bit between
 * JavaScript engines. These use only correctly rounded operations, so all workers compute the same
 * weights.
 */

export function power(base: number, integerExponent: number): number {
  if (integerExponent < 0) return 1 / power(base, -integerExponent);
  let result = 1;
  for (
    let remainder = integerExponent, square = base;
    remainder > 0;
    remainder >>= 1, square *= square
  ) {
    if (remainder & 1) result *= square;
  }
  return result;
}

export function exp(x: number): number {
  if (x < -700) return 0;
  const exponent = Math.round(x / Math.LN2);
  const remainder = x - exponent * Math.LN2;
  let series = 1;
  for (let term = 13; term > 0; term--) series = 1 + (series * remainder) / term;
  return series * power(2, exponent);
}

export function log(x: number): number {
  if (!(x > 0 && x < Infinity)) throw new RangeError(`log: expected a finite x > 0, got ${x}`);
  let exponent = 0;
  let remainder = x;
  for (; remainder > Math.SQRT2; remainder /= 2) exponent++;
  for (; remainder < Math.SQRT1_2; remainder *= 2) exponent--;
  const ratio = (remainder - 1) / (remainder + 1);
  let series = 0;
  for (let term = 19; term > 0; term -= 2) series = series * ratio * ratio + 1 / term;
  return 2 * ratio * series + exponent * Math.LN2;
}

export function sum(values: Iterable<number>): number {
  let total = 0;
  for (const value of values) total += value;
  return total;
}

export function mean(values: readonly number[]): number {
  return sum(values) / Math.max(1, values.length);
}

export function clamp(value: number, low: number, high: number): number {
  return Math.min(high, Math.max(low, value));
}

/** For non-negative values. `Math.max(...values)` overflows the stack on a long array. */
export function maxOrZero(values: readonly number[]): number {
  return values.reduce((max, value) => Math.max(max, value), 0);
}

export function sigmoid(logOdds: number): number {
  return 1 / (1 + exp(Math.min(700, -logOdds)));
}

export function computePercentTrue(flags: boolean[]): number {
  return 100 * mean(flags.map(Number));
}

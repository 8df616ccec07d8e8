export function countOccurrences<T>(items: Iterable<T>): Map<T, number> {
  const counts = new Map<T, number>();
  for (const item of items) counts.set(item, (counts.get(item) ?? 0) + 1);
  return counts;
}

export function sortUnique(items: Iterable<string>): string[] {
  return [...new Set(items)].sort();
}

/** Stable ascending sort that computes each key once. */
export function sortBy<T>(items: readonly T[], getKey: (item: T) => number): T[] {
  return items
    .map((item) => ({ item, key: getKey(item) }))
    .sort((a, b) => a.key - b.key)
    .map(({ item }) => item);
}

/** Splits `items` into `count` contiguous parts whose lengths differ by at most 1. */
export function splitEvenly<T>(items: readonly T[], count: number): T[][] {
  const getBoundary = (part: number): number => Math.floor((part * items.length) / count);
  return Array.from({ length: count }, (_, part) =>
    items.slice(getBoundary(part), getBoundary(part + 1)),
  );
}

export function arange(count: number): number[] {
  return Array.from({ length: count }, (_, index) => index);
}

/** Returns the first item on a tie. */
export function maxBy<T>(items: Iterable<T>, getScore: (item: T) => number): T | undefined {
  return sortBy([...items], (item) => -getScore(item))[0];
}

/** The distinct items by descending frequency, with ties in order of first occurrence. */
export function sortByFrequency<T>(items: Iterable<T>): T[] {
  return sortBy([...countOccurrences(items)], ([, count]) => -count).map(([item]) => item);
}

export function findMostFrequent<T>(items: Iterable<T>): T | undefined {
  return sortByFrequency(items)[0];
}

/** Takes every nth item, with the smallest stride that leaves at most `maxCount`. */
export function subsample<T>(items: readonly T[], maxCount: number): T[] {
  const stride = Math.ceil(items.length / maxCount);
  return items.filter((_, index) => index % stride === 0);
}

interface MemoCache<K, V> {
  get(key: K): V | undefined;
  set(key: K, value: V): this;
}

/** `cache` may be a `WeakMap`. */
export function memoize<K, V>(
  compute: (key: K) => V,
  cache: MemoCache<K, V> = new Map<K, V>(),
): (key: K) => V {
  return (key) => cache.get(key) ?? cache.set(key, compute(key)).get(key)!;
}

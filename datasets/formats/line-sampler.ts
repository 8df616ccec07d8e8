/** Bottom-k sampling: keeps the distinct lines with the lowest hashes, in any input order. */

const MAX_SAMPLED_LINES = 100_000;
const MAX_SAMPLED_CHARACTERS = 20_000_000;
/** The sample may exceed its limits by this factor before it is pruned. */
const PRUNE_GROWTH_FACTOR = 1.5;

/** FNV-1a with a final mix, truncated to 30 bits so that V8 stores it as a small integer. */
function hashLine(line: string): number {
  let hash = 0x811c9dc5;
  for (let index = 0; index < line.length; index++)
    hash = Math.imul(hash ^ line.charCodeAt(index), 0x01000193);
  return Math.imul(hash ^ (hash >>> 16), 0x85ebca6b) >>> 2;
}

export class BottomKLineSampler {
  private readonly entries = new Map<string, { hash: number; count: number }>();
  private characterCount = 0;
  /** Lines with this hash or a higher one are rejected. */
  private hashThreshold = Infinity;

  constructor(private readonly size = MAX_SAMPLED_LINES) {}

  add(line: string): void {
    const hash = hashLine(line);
    if (hash >= this.hashThreshold) return;
    const entry = this.entries.get(line);
    if (entry) return void entry.count++;
    // Copied, because a sliced string would retain its whole chunk of the file.
    this.entries.set(Buffer.from(line, "utf16le").toString("utf16le"), { hash, count: 1 });
    this.characterCount += line.length;
    if (
      this.entries.size > PRUNE_GROWTH_FACTOR * this.size ||
      this.characterCount > PRUNE_GROWTH_FACTOR * MAX_SAMPLED_CHARACTERS
    ) {
      this.prune();
    }
  }

  finish(): { counts: Map<string, number>; isSampled: boolean } {
    this.prune();
    const counts = new Map([...this.entries].map(([line, { count }]) => [line, count]));
    return { counts, isSampled: this.hashThreshold < Infinity };
  }

  private prune(): void {
    let characters = 0;
    const firstEvicted = [...this.entries]
      .sort(([, a], [, b]) => a.hash - b.hash)
      .find(
        ([line], index) =>
          index >= this.size || (characters += line.length) > MAX_SAMPLED_CHARACTERS,
      );
    if (!firstEvicted) return;
    this.hashThreshold = firstEvicted[1].hash;
    for (const [line, { hash }] of this.entries) {
      if (hash < this.hashThreshold) continue;
      this.entries.delete(line);
      this.characterCount -= line.length;
    }
  }
}

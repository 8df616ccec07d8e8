import { type Tokens, UNKNOWN_ID } from "../tokens.js";

export const RESERVED_ID_COUNT = 2;

export class Vocabulary {
  readonly size: number;
  private readonly ids: Map<string, number>;

  constructor(readonly entries: Tokens) {
    this.size = RESERVED_ID_COUNT + entries.length;
    this.ids = new Map(entries.map((entry, index) => [entry, RESERVED_ID_COUNT + index]));
  }

  has(entry: string): boolean {
    return this.ids.has(entry);
  }

  getId(entry: string): number {
    return this.ids.get(entry) ?? UNKNOWN_ID;
  }

  encode(entries: Tokens): number[] {
    return entries.map((entry) => this.getId(entry));
  }

  decode(ids: readonly number[]): string[] {
    return ids.map((id) => this.entries[id - RESERVED_ID_COUNT]);
  }

  /** A value for each id; the reserved ids get `reserved`. */
  mapIds<T>(reserved: T, getValue: (entry: string) => T): T[] {
    return [...Array<T>(RESERVED_ID_COUNT).fill(reserved), ...this.entries.map((e) => getValue(e))];
  }
}

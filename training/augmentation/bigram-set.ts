import type { Tokens } from "../../parser/tokens.js";

/** Pads the start and the end of an utterance. */
const BOUNDARY_TOKEN = "";

/** The word bigrams of a corpus, used to reject implausible augmented utterances. */
export class BigramSet {
  private readonly successors = new Map<string, Set<string>>();

  constructor(utterances: readonly Tokens[]) {
    for (const words of utterances) {
      for (let index = 0; index <= words.length; index++) {
        const before = words[index - 1] ?? BOUNDARY_TOKEN;
        if (!this.successors.has(before)) this.successors.set(before, new Set());
        this.successors.get(before)!.add(words[index] ?? BOUNDARY_TOKEN);
      }
    }
  }

  /** An undefined word denotes the utterance boundary. */
  has(before: string | undefined, after: string | undefined): boolean {
    return this.successors.get(before ?? BOUNDARY_TOKEN)?.has(after ?? BOUNDARY_TOKEN) ?? false;
  }
}

/** The definition of a benchmark that `--dataset` can name. `registry.ts` lists them. */
import type { Pair } from "../../parser/tokens.js";
import type { Dataset } from "../../training/dataset.js";

/** A published file, pinned by hash. */
export type PinnedFile = {
  /** Relative to the data directory. */
  file: string;
  /** A download is aborted beyond this size. */
  bytes: number;
  /** Tried in order. */
  urls: string[];
  /** `computeContentHash` of its rows, which accepts copies that differ only in whitespace. */
  contentSha256?: string;
} & ({ sha256: string } | { gitBlobSha1: string });

export type DatasetSplits = Pick<Dataset, "train" | "dev" | "test" | "unlabeled">;

interface PinnedFileReader {
  readPairs(source: PinnedFile): Promise<Pair[]>;
  readLines(source: PinnedFile): Promise<string[]>;
}

export interface BenchmarkDefinition extends Pick<
  Dataset,
  "unorderedOperators" | "paperSettings" | "entityRule"
> {
  /** The files to download; empty for a generated dataset. */
  sources: PinnedFile[];
  loadSplits(reader: PinnedFileReader): DatasetSplits | Promise<DatasetSplits>;
}

export function defineSplitFiles(
  sources: Record<"train" | "test", PinnedFile> & Partial<Record<"dev" | "formless", PinnedFile>>,
): Pick<BenchmarkDefinition, "sources" | "loadSplits"> {
  return {
    sources: Object.values(sources),
    loadSplits: async (reader) => ({
      train: await reader.readPairs(sources.train),
      ...(sources.dev && { dev: await reader.readPairs(sources.dev) }),
      test: await reader.readPairs(sources.test),
    }),
  };
}

import { loadDataset, type LoadDatasetOptions } from "../datasets/benchmarks/load-dataset.js";
import { PretrainedEmbeddings } from "../datasets/pretrained-embeddings.js";
import { runPreprocessing } from "../experiments/preprocessing/preprocess-client.js";
import type { NetworkOptions } from "../http/listen-config.js";
import { createInspector } from "../inference/inspector/inspector-client.js";
import { readBuildHash } from "../worker-node/build-hash.js";
import { configureHeapGrowth } from "../worker-node/heap-tuning.js";
import type { Coordinator, CoordinatorOptions } from "./coordinator-api.js";
import { startCoordinator } from "./coordinator.js";

export interface ClusterOptions
  extends
    NetworkOptions,
    Pick<CoordinatorOptions, "log">,
    Pick<LoadDatasetOptions, "dataDir" | "mirror"> {
  /** The output directory for results, models and checkpoints. */
  out: string;
  /** A GloVe or word2vec text file that initializes the source embeddings of every run. */
  embeddings?: string;
  /** Receives notices: embedding coverage, the workers' engine, and worker restarts. */
  onNotice?(message: string): void;
}

/** Starts a coordinator with this build's hash, dataset loader and model inspector. */
export async function bootstrapCoordinator(
  options: ClusterOptions & Pick<CoordinatorOptions, "signal">,
  { resumeSubmitted }: { resumeSubmitted: boolean },
): Promise<Coordinator> {
  const { out, log, dataDir, mirror, embeddings, onNotice, ...network } = options;
  const notify = onNotice ?? ((message: string): void => log?.info(message));
  const vectors = embeddings ? await PretrainedEmbeddings.open(embeddings, notify) : undefined;
  configureHeapGrowth();
  return startCoordinator({
    ...network,
    directory: out,
    log,
    resumeSubmitted,
    buildHash: readBuildHash(),
    inspector: createInspector(),
    async loadDataset(source, signal) {
      const dataset =
        typeof source === "string"
          ? await loadDataset(source, { dataDir, mirror })
          : await runPreprocessing("createCustomDataset", [source], signal);
      return vectors?.attachVectors(dataset) ?? dataset;
    },
  });
}

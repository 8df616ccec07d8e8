import type { Engine } from "../engine.js";

export interface SelectedEngine {
  engine: Engine;
  /** Describes the device, and why faster engines were skipped. */
  reason: string;
}

export interface EngineLoaderOptions {
  /** Pins a GPU engine to this entry of `listGpus`. */
  gpu?: number;
  /** Whether the user named the engine. Only then is a software adapter accepted. */
  isExplicit: boolean;
  reproducible?: boolean;
}

export type EngineLoader = (options: EngineLoaderOptions) => Promise<SelectedEngine>;

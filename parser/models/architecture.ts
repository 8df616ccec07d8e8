import type { EmbeddingConfig } from "./embedding-tables.js";

/** A network's dimensions. `architectureSchema` in registry.ts validates it. */
export interface Architecture extends EmbeddingConfig {
  /** A key of `MODELS`. */
  model: string;
  embedding: number;
  hidden: number;
  layers: number;
  heads: number;
  /** The ensemble size. The parameter names of member `m` start with `m.`. */
  members: number;
}

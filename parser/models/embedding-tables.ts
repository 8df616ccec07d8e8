/** The embedding tables of every model. The output projection is tied to them. */
import { z } from "zod";

const positiveIntSchema = z.int().positive();
const embeddingFeaturesSchema = z.array(z.array(z.tuple([z.int().nonnegative(), z.number()])));

export const embeddingConfigSchema = z.object({
  sourceSize: positiveIntSchema,
  targetSize: positiveIntSchema,
  /** Source and target have one vocabulary and one table. Mutually exclusive with `shared`. */
  tied: z.literal(true).optional(),
  /** Each source and target embedding is a weighted sum of rows of one table. */
  shared: z
    .object({
      rows: positiveIntSchema,
      source: embeddingFeaturesSchema,
      target: embeddingFeaturesSchema,
    })
    .optional(),
  /** Target id `first + i` points at source position `i`, for `i < count`. */
  pointers: z.object({ first: positiveIntSchema, count: positiveIntSchema }).optional(),
});

export type EmbeddingConfig = z.infer<typeof embeddingConfigSchema>;

export type SequenceSide = "source" | "target";

export type EmbeddingTableName = SequenceSide | "shared";

export function getVocabularySize(embeddings: EmbeddingConfig, side: SequenceSide): number {
  return side === "source" ? embeddings.sourceSize : embeddings.targetSize;
}

export function getEmbeddingTableName(
  { tied, shared }: EmbeddingConfig,
  side: SequenceSide,
): EmbeddingTableName {
  return tied || shared ? "shared" : side;
}

/** Each table's row count. */
export function getEmbeddingTableSizes(
  embeddings: EmbeddingConfig,
): Map<EmbeddingTableName, number> {
  return new Map(
    (["source", "target"] as const).map((side) => [
      getEmbeddingTableName(embeddings, side),
      embeddings.shared?.rows ?? getVocabularySize(embeddings, side),
    ]),
  );
}

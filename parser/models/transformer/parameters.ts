/** Transformer parameters. The output head is everything after the last self-attention. */
import { arange } from "../../../common/collections.js";
import type { Architecture } from "../architecture.js";
import { addNamePrefix, type ParameterSpec } from "../parameters.js";

function createZeroVectorSpec(name: string, cols: number): ParameterSpec {
  return { name, rows: 1, cols, initRange: 0 };
}

/** Glorot (Xavier) uniform initialization. */
function createGlorotMatrixSpec(name: string, rows: number, cols: number): ParameterSpec {
  return { name, rows, cols, initRange: Math.sqrt(6 / (rows + cols)) };
}

function listLinearParameters(name: string, rows: number, cols: number): ParameterSpec[] {
  return [createGlorotMatrixSpec(name, rows, cols), createZeroVectorSpec(`${name}Bias`, rows)];
}

function listLayerNormParameters({ embedding }: Architecture): ParameterSpec[] {
  return [
    { ...createZeroVectorSpec("gain", embedding), initMean: 1 },
    createZeroVectorSpec("shift", embedding),
  ];
}

function listAttentionParameters(name: string, architecture: Architecture): ParameterSpec[] {
  const width = architecture.embedding;
  return addNamePrefix(name, [
    ...listLayerNormParameters(architecture),
    // No key bias: it would shift all of a query's scores equally, which softmax ignores.
    createGlorotMatrixSpec("key", width, width),
    ...["query", "value", "out"].flatMap((part) => listLinearParameters(part, width, width)),
  ]);
}

function listFeedForwardParameters(architecture: Architecture): ParameterSpec[] {
  const { embedding, hidden } = architecture;
  const layers = [
    ...listLinearParameters("in", hidden, embedding),
    ...listLinearParameters("out", embedding, hidden),
  ];
  return addNamePrefix("feed", [...listLayerNormParameters(architecture), ...layers]);
}

function listCrossAttentionBlockParameters(architecture: Architecture): ParameterSpec[] {
  return [
    ...listAttentionParameters("source", architecture),
    ...listFeedForwardParameters(architecture),
  ];
}

function listLayerStackParameters(
  { layers }: Architecture,
  layer: (isLast: boolean) => ParameterSpec[],
): ParameterSpec[] {
  return arange(layers).flatMap((index) => addNamePrefix(`${index}`, layer(index === layers - 1)));
}

export function listEncoderParameters(architecture: Architecture): ParameterSpec[] {
  return [
    ...listLayerStackParameters(architecture, () => [
      ...listAttentionParameters("self", architecture),
      ...listFeedForwardParameters(architecture),
    ]),
    ...listLayerNormParameters(architecture),
  ];
}

export function listDecoderBodyParameters(architecture: Architecture): ParameterSpec[] {
  return listLayerStackParameters(architecture, (isLast) => [
    ...listAttentionParameters("self", architecture),
    ...(isLast ? [] : listCrossAttentionBlockParameters(architecture)),
  ]);
}

export function listOutputHeadParameters(
  architecture: Architecture,
  vocabularySize: number,
): ParameterSpec[] {
  return [
    ...listCrossAttentionBlockParameters(architecture),
    ...listLayerNormParameters(architecture),
    createZeroVectorSpec("outputBias", vocabularySize),
  ];
}

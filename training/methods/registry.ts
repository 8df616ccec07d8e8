import type { TrainingMethod } from "../recipe.js";
import { createUnknownNameError } from "../../common/did-you-mean.js";
import {
  autoEncoderMethod,
  crossViewMethod,
  selfTrainingMethod,
  supervisedMethod,
} from "./baselines.js";
import { setnetPlusMethod } from "./setnet-plus.js";
import { setnetMethod, setnetEllMethod, setnetTgMethod } from "./setnet.js";

const METHODS = new Map<string, TrainingMethod>([
  ["supervised", supervisedMethod],
  ["self-train", selfTrainingMethod],
  ["auto-encoder", autoEncoderMethod],
  ["cvt", crossViewMethod],
  ["setnet", setnetMethod],
  ["setnet-tg", setnetTgMethod],
  ["setnet-ell", setnetEllMethod],
  ["setnet-plus", setnetPlusMethod],
]);

export const METHOD_NAMES: string[] = [...METHODS.keys()];

export function getMethod(name: string): TrainingMethod {
  const method = METHODS.get(name);
  if (!method) throw createUnknownNameError("method", name, METHOD_NAMES);
  return method;
}

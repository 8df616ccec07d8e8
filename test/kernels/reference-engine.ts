import "@tensorflow/tfjs-backend-cpu";
import * as tf from "@tensorflow/tfjs-core";
import "@tensorflow/tfjs-core/dist/register_all_gradients.js";
import { createTensorflowEngine } from "../../kernels/tensorflow/tensorflow-engine.js";
import { type CaseResult, type CaseSampling, runCase } from "./case-runner.js";
import { OPERATION_CASES } from "./operation-cases.js";

export { tf };

// Suppresses the warning that recommends a faster backend.
tf.env().set("PROD", true);
await tf.setBackend("cpu");
export const referenceEngine = createTensorflowEngine(tf);

const referenceResults = new Map<string, Promise<CaseResult>>();

/** The reference engine's result for a case of `OPERATION_CASES`, memoized. */
export function getReferenceResult(name: string, sampling: CaseSampling) {
  return referenceResults.getOrInsertComputed(JSON.stringify([name, sampling]), () =>
    runCase(referenceEngine, OPERATION_CASES[name], sampling),
  );
}

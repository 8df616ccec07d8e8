/** Separate from model-format.ts, so that the dashboard bundle does not include zod. */
export const MODEL_CONFIG_FILE = "model.json";
export const WEIGHTS_FILE = "weights.safetensors";

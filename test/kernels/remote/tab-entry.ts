/** Web Worker: creates the engine as a browser worker does. */
import { requestAdapter } from "../../../kernels/webgpu/adapter.js";
import { createWebGpuEngine } from "../../../kernels/webgpu/webgpu-engine.js";
import { createEngineApi } from "./engine-api.js";

globalThis.loading = requestAdapter(navigator.gpu)
  .then(createWebGpuEngine)
  .then((engine) => createEngineApi(engine, JSON.stringify(engine.adapter)));
postMessage("started");

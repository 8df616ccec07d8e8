/** The `tensorflow` engine on the native library, through `@tensorflow/tfjs-node-gpu`. */
import { createRequire } from "node:module";
import { setImmediate } from "node:timers/promises";
import util from "node:util";
import type { Engine } from "../engine.js";
import type { TensorflowModule } from "../tensorflow/memory.js";
import { createTensorflowEngine } from "../tensorflow/tensorflow-engine.js";
import { getGrantedGpuIds, listCudaDevices } from "./cuda-devices.js";
import type { EngineLoaderOptions, SelectedEngine } from "./engine-loader.js";

const TENSORFLOW_PACKAGE = "@tensorflow/tfjs-node-gpu";
const CUDA_HINT = "it needs an NVIDIA driver, with CUDA 11.2 and cuDNN 8.1 on the library path";

export async function loadTensorflowEngine({ gpu }: EngineLoaderOptions): Promise<SelectedEngine> {
  if (gpu !== undefined) {
    const devices = await listCudaDevices();
    if (!devices[gpu]) {
      throw new Error(`there is no GPU number ${gpu}: nvidia-smi shows ${devices.length}`);
    }
    process.env.CUDA_VISIBLE_DEVICES = devices[gpu].id;
  } else if (getGrantedGpuIds()?.length === 0) {
    process.env.CUDA_VISIBLE_DEVICES = "";
  }
  const tf = requireTensorflow();
  const onGpu = (tf.backend() as unknown as { isUsingGpuDevice: boolean }).isUsingGpuDevice;
  const reason = onGpu
    ? "TensorFlow on a CUDA GPU"
    : `TensorFlow found no GPU and runs on the CPU, far slower than --engine wasm: ${CUDA_HINT}`;
  const engine = createTensorflowEngine(tf);
  // The backend rounds differently on a GPU and on the CPU.
  const numericClass = `${engine.numericClass}, ${onGpu ? "GPU" : "CPU"}`;
  // The addon computes synchronously and its reads resolve immediately. Yield to the event loop, or
  // a whole batch of beam search would block heartbeats.
  const readNow = engine.read.bind(engine);
  const read: Engine["read"] = async (source) => setImmediate(await readNow(source));
  return { engine: Object.assign(engine, { numericClass, read }), reason };
}

function requireTensorflow(): TensorflowModule {
  const require = createRequire(import.meta.url);
  try {
    require.resolve(TENSORFLOW_PACKAGE);
  } catch {
    throw new Error(
      `${TENSORFLOW_PACKAGE} is not installed: run \`npm install ${TENSORFLOW_PACKAGE}\` beside setnet`,
    );
  }
  // By default TensorFlow reserves all GPU memory, and logs verbosely at startup.
  process.env.TF_FORCE_GPU_ALLOW_GROWTH ??= "true";
  process.env.TF_CPP_MIN_LOG_LEVEL ??= "2";
  // Version 4.22 calls these two functions, which Node has removed. Delete once a release does not.
  Object.assign(util, {
    isArray: Array.isArray,
    isNullOrUndefined: (value: unknown) => value === null || value === undefined,
  });
  try {
    return require(TENSORFLOW_PACKAGE) as TensorflowModule;
  } catch (error) {
    const [cause] = (error as Error).message.split("\n");
    throw new Error(
      `${TENSORFLOW_PACKAGE} did not load (${cause.trim()}): run \`npm rebuild ${TENSORFLOW_PACKAGE} --build-addon-from-source\``,
      { cause: error },
    );
  }
}

/**
 * The back ends under test. A back end is either `{ name, unavailableReason }`, or has a
 * `description` and builds the command line of each operation on a job (see `writeJob` in
 * cases.js).
 */
import { join } from "node:path";
import { EngineUnavailableError, selectEngine } from "#dist/kernels/node/select-engine.js";
import { readProcessResults, captureOutput } from "./subprocess.js";
import { measurePeakMatmulFlops } from "./matmul-efficiency.js";

const PYTORCH_INSTALL_COMMANDS = {
  cpu: "`micromamba create -n torch -c conda-forge pytorch-cpu` (on an AMD processor, add `'libblas=*=*openblas' 'pytorch=*=cpu_generic*'`: MKL is slow there)",
  cuda: "`micromamba create -n torch -c conda-forge pytorch-gpu`",
};

const resolvePath = (file) => join(import.meta.dirname, file);

export async function createSetnetBackend(engineName) {
  const name = `\`${engineName}\``;
  try {
    const { engine, reason } = await selectEngine(engineName);
    engine.dispose();
    // A GPU engine can fall back to a software adapter, whose time is no GPU measurement.
    if (reason.includes("runs on the CPU")) return { name, unavailableReason: reason };
    const peakFlops = await measurePeakMatmulFlops(engineName);
    const node = process.execPath;
    const main = resolvePath("../../dist/cli/main.js");
    const setnet = (...args) => [node, main, ...args, "--engine", engineName];
    return {
      name,
      description: `${reason}; matmul peak ${(peakFlops / 1e9).toFixed(0)} GFLOP/s`,
      peakFlops,
      run: ({ stem }) => [node, resolvePath("run-workload.js"), engineName, `${stem}.json`],
      call: ({ model }, ...args) => [
        node,
        resolvePath("parse-with-library.js"),
        engineName,
        model,
        ...args,
      ],
      command: ({ model }) => setnet("parse", model),
      serve: ({ model }) => setnet("serve", model, "--port", "0"),
      setnet,
    };
  } catch (error) {
    if (error instanceof EngineUnavailableError) return { name, unavailableReason: error.message };
    throw error;
  }
}

export async function createPytorchBackend(device) {
  const name = "PyTorch";
  const configuredPython = process.env.SETNET_PYTHON;
  const probe = `import torch; print(torch.__version__, "on", ${device === "cuda" ? "torch.cuda.get_device_name()" : "torch.backends.cpu.get_cpu_capability(), 'with', 'MKL' if torch.backends.mkl.is_available() else 'another BLAS than MKL'"})`;
  const pythons = configuredPython ? [configuredPython] : ["python3", "python"];
  for (const python of pythons) {
    const description = await captureOutput([python, "-c", probe]).catch(() => undefined);
    if (!description) continue;
    const script = (file) => [python, "-B", resolvePath(`../pytorch/${file}`), device];
    const getJobPath = ({ stem }) => `${stem}.pytorch.json`;
    const parse = (job, ...args) => [...script("parse.py"), getJobPath(job), ...args];
    return {
      name,
      description: description.trim(),
      isBaseline: true,
      run: (job) => [...script("run.py"), getJobPath(job)],
      call: (job, ...args) => parse(job, "call", ...args),
      command: (job) => parse(job, "command"),
      serve: (job) => parse(job, "serve"),
      runEach: (jobs) => readProcessResults(script("run.py"), jobs, getJobPath),
    };
  }
  const unavailableReason = `${pythons.join(" or ")} has no PyTorch${device === "cuda" ? " that finds a GPU" : ""}. Get it with ${PYTORCH_INSTALL_COMMANDS[device]}, and set SETNET_PYTHON to that environment's python`;
  return { name, unavailableReason };
}

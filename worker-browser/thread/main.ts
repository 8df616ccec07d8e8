/**
 * Entry point of the Web Worker. It lives as long as the page, and the WASM kernels are bundled
 * into it, so that it can restart while the coordinator is down.
 */
import pLimit from "p-limit";
import "./disable-zod-jit.js";
import type { Engine } from "../../kernels/engine.js";
import { getErrorMessage } from "../../common/errors.js";
import { runWithEngineRecovery } from "../../worker-core/engine-recovery.js";
import { runWorker } from "../../worker-core/worker.js";
import type { PageCommand, ThreadEvent } from "../thread-messages.js";
import { selectBrowserEngine } from "./select-engine.js";
import { createWasmEngine } from "./wasm-engine.js";
import { yieldToEventLoop, openSocket, getWorkerName } from "./platform.js";
import { DutyCycleThrottle } from "./throttle.js";

const postToPage = (message: ThreadEvent): void => postMessage(message);
const throttle = new DutyCycleThrottle();
const sessionQueue = pLimit(1);
let sessionController = new AbortController();

onmessage = ({ data: command }: MessageEvent<PageCommand>) => {
  if (command.type === "set-duty-cycle") return throttle.setDutyCycle(command.dutyCycle);
  sessionController.abort();
  throttle.cancelSleep();
  if (command.type === "stop") return void sessionQueue(() => postToPage({ type: "stopped" }));
  const { signal } = (sessionController = new AbortController());
  sessionQueue(() => runWithDeviceRecovery(command.link, signal)).catch((error) =>
    postToPage({ type: "failed", reason: getErrorMessage(error) }),
  );
};

function runWithDeviceRecovery(link: string, signal: AbortSignal): Promise<void> {
  const engineName = new URL(link).searchParams.get("engine") || "auto";
  return runWithEngineRecovery(
    async (deviceLoss) => {
      const gpuError = deviceLoss?.isPersistent ? deviceLoss.message : "";
      const { engine, reason } = await selectBrowserEngine(engineName, gpuError);
      const restartNote =
        deviceLoss && !deviceLoss.isPersistent ? ` Restarted after ${deviceLoss.message}` : "";
      postToPage({ type: "engine", name: engine.name, reason: reason + restartNote });
      return engine;
    },
    (engine) => runBrowserWorker(engine, link, signal),
  );
}

function runBrowserWorker(engine: Engine, link: string, signal: AbortSignal): Promise<void> {
  return runWorker({
    joinLink: link,
    engine,
    signal,
    name: getWorkerName(),
    buildHash: BUILD_HASH,
    createReproducibleEngine: () => createWasmEngine({ reproducible: true }),
    openSocket,
    async yieldToEventLoop(busyMs) {
      if (!signal.aborted) await throttle.sleepAfterWork(busyMs);
      await yieldToEventLoop();
    },
    onEvent: postToPage,
  });
}

import { isLoopbackHost } from "../../http/listen-config.js";
import { serve, type ServeOptions } from "../../inference/serving/server.js";
import { createShutdownSignal, waitForAbort } from "../../worker-node/shutdown-signal.js";
import { log } from "../output/logger.js";
import { printStdout } from "../output/print.js";

export async function run(model: string, flags: ServeOptions): Promise<void> {
  const signal = createShutdownSignal();
  const { host, port, allowHost, allowOrigin, beam, minConfidence, engine } = flags;
  const service = await serve(model, {
    ...{ host, port, allowHost, allowOrigin, beam, minConfidence, engine },
    onNotice: log.info,
    onError: (error) => log.error(`A request failed: ${error.stack}`),
  });
  if (host && !isLoopbackHost(host)) {
    log.warn("This address has no authentication and no TLS. Put a reverse proxy in front of it.");
  }
  log.info("Serving POST /parse and GET /health.");
  printStdout(service.url);
  await waitForAbort(signal);
  await service.close();
}

/** Composition root: wires the cluster, the sweep manager and the HTTP server together. */
import { resolve } from "node:path";
import type { Logger } from "../common/logger.js";
import { tokensEqual } from "../http/auth.js";
import { resolveListenConfig } from "../http/listen-config.js";
import { TokenStore } from "../http/token-store.js";
import { selectEngine } from "../kernels/node/select-engine.js";
import type { HelloMessage } from "../protocol/wire/messages.js";
import { getDashboardLink, getJoinLink, getLocalJoinLink } from "../storage/coordinator-file.js";
import { lockDirectory } from "../storage/directory-lock.js";
import { FaultyWorkerStore } from "../storage/faulty-worker-store.js";
import { ChangeNotifier } from "./change-notifier.js";
import { Cluster } from "./cluster.js";
import type { Coordinator, CoordinatorOptions } from "./coordinator-api.js";
import { LiveFeed } from "./routes/live-feed.js";
import { RunLookup } from "./routes/run-lookup.js";
import { CoordinatorServer } from "./routes/server.js";
import { RunPool } from "./sweeps/run-pool.js";
import { SweepManager } from "./sweeps/sweep-manager.js";

const NOOP_LOGGER: Logger = { info() {}, warn() {}, error() {} };

/** Throws `InputError` if the output directory is locked or the port is in use. */
export async function startCoordinator(options: CoordinatorOptions): Promise<Coordinator> {
  const { buildHash, loadDataset, inspector, log = NOOP_LOGGER, resumeSubmitted = true } = options;
  const root = resolve(options.directory);
  // Plain SIMD makes aggregated steps bit-identical across machines, and to those of CPU workers.
  const { engine } = await selectEngine("wasm", { reproducible: true });
  const changeNotifier = new ChangeNotifier();
  const faultyWorkers = new FaultyWorkerStore(root);
  const cluster = new Cluster(log, changeNotifier, faultyWorkers, () => {
    void sweeps.retrainTaintedRuns().then(() => runs.clearCache());
  });
  const pool = new RunPool({ cluster, engine, buildHash, log });
  const shutdownController = new AbortController();
  const signal = AbortSignal.any([
    shutdownController.signal,
    ...(options.signal ? [options.signal] : []),
  ]);
  const sweeps = new SweepManager({
    faultyWorkers,
    root,
    loadDataset,
    runPool: pool,
    log,
    changeNotifier,
    signal,
    listsStoredRuns: resumeSubmitted,
  });
  const runs = new RunLookup(root, sweeps);
  const feed = new LiveFeed({
    getStatus: () => coordinator.getStatus(),
    activityLog: cluster.activityLog,
    buildHash,
    directory: root,
  });
  /** Broadcasts a mutation to the dashboard before its caller gets the response. */
  const withFeedUpdate = <Value>(change: Promise<Value>): Promise<Value> =>
    change.finally(() => feed.broadcastUpdate());

  const unlock = await lockDirectory(root, {
    onWait: (message) => log.warn(message),
    onLost(message) {
      // A graceful shutdown would overwrite the files of the coordinator that now holds the lock.
      log.error(message);
      process.exit(1);
    },
  });
  let server: CoordinatorServer | undefined;
  let tokenStore: TokenStore;
  let closing: Promise<void> | undefined;
  let isClosed = false;

  async function close(): Promise<void> {
    shutdownController.abort(new Error("The coordinator has stopped."));
    try {
      await sweeps.close();
    } finally {
      // Lets open dashboards show the final state of `setnet train`.
      feed.broadcastUpdate();
      await server?.close();
      await inspector?.close();
      await unlock();
      engine.dispose();
      isClosed = true;
      changeNotifier.notifyListeners();
    }
  }

  const coordinator: Coordinator = {
    get joinLink() {
      return getJoinLink(tokenStore.connectionInfo);
    },
    get localJoinLink() {
      return getLocalJoinLink(tokenStore.connectionInfo);
    },
    get dashboardLink() {
      return getDashboardLink(tokenStore.connectionInfo);
    },
    async submitSweep(sweep, { isMainSweep = false, waitForData = false } = {}) {
      const addOptions = {
        directory: isMainSweep ? root : undefined,
        waitForData,
        persist: !isMainSweep,
      };
      return (await withFeedUpdate(sweeps.submitSweep(sweep, addOptions))).getStatus();
    },
    cancelSweeps: (name) => withFeedUpdate(sweeps.cancelSweeps(name)),
    pauseSweeps: (name) => withFeedUpdate(sweeps.pauseSweeps(name)),
    resumeSweeps: (name) => withFeedUpdate(sweeps.resumeSweeps(name)),
    deleteSweep: (name) =>
      withFeedUpdate(sweeps.deleteSweep(name).finally(() => runs.clearCache())),
    async rotateTokens(roles) {
      await tokenStore.rotateTokens(roles);
      for (const role of roles) server?.closeSocketsByRole(role);
      log.info(`Tokens were rotated: ${roles.join(", ")}.`);
      changeNotifier.scheduleNotification();
    },
    getStatus: () => ({
      runs: sweeps.allSweeps.flatMap((sweep) => sweep.getRunStatuses()),
      workers: cluster.getWorkerStatuses(),
      workerTotals: cluster.workerTotals.updateMetrics(cluster.getWorkerStatuses()),
      joinLink: coordinator.joinLink,
      sweeps: sweeps.allSweeps.map((sweep) => sweep.getStatus()),
      unfinished: sweeps.stoppedSweeps,
      coordinator: {
        pid: process.pid,
        memoryBytes: process.memoryUsage.rss(),
        uptimeSeconds: process.uptime(),
      },
    }),
    getResults: (name) => sweeps.getSweep(name).store.results,
    onChange: (listener) => changeNotifier.addListener(listener),
    async waitForSweep(name) {
      const sweep = sweeps.getSweep(name);
      while (!sweep.hasEnded && !isClosed) await changeNotifier.waitForChange();
      return sweep.getStatus();
    },
    close: () => (closing ??= close()),
  };

  try {
    await faultyWorkers.load();
    tokenStore = await TokenStore.open(root);
    const previousAddresses = tokenStore.addresses;
    const listenConfig = await resolveListenConfig(root, options);
    server = new CoordinatorServer({
      listenConfig,
      actions: coordinator,
      dashboard: { submitSweep: coordinator.submitSweep, feed, runLookup: runs, inspector, signal },
      tokenStore,
      authenticator: {
        getRejectionReason: (hello) =>
          getRejectionReason(hello, tokenStore.tokens.workerToken, buildHash),
        registerWorker: (connection, hello) => cluster.registerWorker(connection, hello),
      },
      log,
    });
    // Before listening, so that the first status already lists the journaled sweeps.
    if (resumeSubmitted) await sweeps.openJournaledSweeps();
    const previousPorts = previousAddresses ? [Number(new URL(previousAddresses.origin).port)] : [];
    const port = await server.listen(options.port ? [options.port] : [...previousPorts, 0]);
    await tokenStore.publishAddresses(listenConfig.getAddresses(port));
    if (resumeSubmitted) await sweeps.resumeJournaledSweeps();
    return coordinator;
  } catch (error) {
    await coordinator.close();
    throw error;
  }
}

function getRejectionReason(
  hello: HelloMessage,
  workerToken: string,
  buildHash: string,
): string | undefined {
  if (!tokensEqual(hello.token, workerToken)) {
    return "The coordinator refused the token in this join link. `setnet status` on its machine prints the right link.";
  }
  if (hello.buildHash !== buildHash) {
    return "This worker and the coordinator are different builds of setnet. Install the same version on both, and start them again.";
  }
  return undefined;
}

/** Subscribes to the coordinator's live feed while the tab is visible, and always reconnects. */
import { useLayoutEffect, useState } from "preact/hooks";
import {
  LIVE_FEED_PATH,
  MAX_UPDATE_INTERVAL_MS,
  type LiveUpdate,
} from "../../protocol/api/live-feed.js";
import type { RunStatus } from "../../protocol/api/status.js";
import { fetchJson, UnauthorizedError } from "./api-client.js";
import { applyLiveUpdate, type ClusterState } from "./cluster-state.js";

const RECONNECT_DELAY_MS = 1500;

export type ConnectionState = "connecting" | "live" | "lost" | "refused";

interface LiveFeedState {
  connection: ConnectionState;
  cluster?: ClusterState;
}

export function useLiveFeed(token: string | undefined): LiveFeedState {
  const [state, setState] = useState<LiveFeedState>({ connection: "connecting" });
  // The token is sent as a WebSocket subprotocol, which allows only these characters.
  const isValidToken = token !== undefined && /^[\w-]+$/.test(token);
  useLayoutEffect(() => (isValidToken ? subscribeToFeed(token, setState) : undefined), [token]);
  return isValidToken ? state : { connection: "refused" };
}

/** Returns a function that unsubscribes. */
function subscribeToFeed(token: string, setState: (state: LiveFeedState) => void): () => void {
  let cluster: ClusterState | undefined;
  let socket: WebSocket | undefined;
  let timer: ReturnType<typeof setTimeout> | undefined;

  function disconnect(): void {
    clearTimeout(timer);
    if (socket) socket.onmessage = socket.onclose = null;
    socket?.close();
    socket = undefined;
  }

  function setTimer(ms: number, action: () => void): void {
    clearTimeout(timer);
    timer = setTimeout(action, ms);
  }

  function connect(): void {
    disconnect();
    if (document.hidden) return;
    const url = location.origin.replace(/^http/, "ws") + LIVE_FEED_PATH;
    const currentSocket = (socket = new WebSocket(url, ["setnet", `bearer.${token}`]));
    // A WebSocket does not expose the HTTP status, so this request detects a 401.
    const previousRuns = fetchJson<RunStatus[]>("earlier-runs").catch((error: unknown) =>
      error instanceof UnauthorizedError ? undefined : [],
    );
    const handleDisconnect = (connection: ConnectionState): void => {
      if (socket !== currentSocket) return;
      disconnect();
      setState({ connection, cluster });
      if (connection === "lost") setTimer(RECONNECT_DELAY_MS, connect);
    };
    setTimer(2 * MAX_UPDATE_INTERVAL_MS, () => handleDisconnect("lost"));
    currentSocket.onclose = async () => handleDisconnect((await previousRuns) ? "lost" : "refused");
    currentSocket.onmessage = async ({ data }) => {
      setTimer(2 * MAX_UPDATE_INTERVAL_MS, () => handleDisconnect("lost"));
      const previousBuildHash = cluster?.coordinator.buildHash;
      const update = JSON.parse(data) as LiveUpdate;
      cluster = applyLiveUpdate(cluster, update);
      if (previousBuildHash && previousBuildHash !== cluster.coordinator.buildHash)
        return location.reload();
      setState({ connection: "live", cluster });
      const runs = update.coordinator && (await previousRuns);
      if (runs && socket === currentSocket)
        setState({ connection: "live", cluster: (cluster = { ...cluster, previousRuns: runs }) });
    };
  }

  setState({ connection: "connecting" });
  connect();
  document.addEventListener("visibilitychange", connect);
  return () => {
    document.removeEventListener("visibilitychange", connect);
    disconnect();
  };
}

/** Sends about 600 MB of incomplete, unauthenticated requests to a server started by the test. */
import { execFileSync } from "node:child_process";
import {
  sendRawRequest,
  openTcpConnection,
  formatRequestHead,
  WEBSOCKET_UPGRADE_HEADERS,
} from "./http-client.js";

const getRssMegabytes = (pid) =>
  Number(execFileSync("ps", ["-o", "rss=", "-p", String(pid)])) / 1000;

/** Returns the peak RSS growth in MB. `page` is a public GET path, and `form` a POST path. */
export async function measureMemoryGrowthUnderFlood(pid, origin, { page, form }) {
  const body = { "content-type": "application/json", "content-length": 1_000_000 };
  const frameOf250Kb = Buffer.from([0x82, 0xff, 0, 0, 0, 0, 0, 3, 0xd0, 0x90, 0, 0, 0, 0]);
  const waves = [
    [1000, formatRequestHead(`GET ${page}`, { padding: "a".repeat(15_000) }).trimEnd()],
    [500, formatRequestHead(`POST ${form}`, body), Buffer.alloc(999_999, " ")],
    [
      300,
      formatRequestHead("GET /socket", WEBSOCKET_UPGRADE_HEADERS),
      frameOf250Kb,
      Buffer.alloc(249_999),
    ],
    [30, formatRequestHead(`GET ${page}`).repeat(5000)],
  ];
  const before = getRssMegabytes(pid);
  let peak = before;
  for (const [count, ...parts] of waves) {
    const send = async () => {
      const { socket } = await openTcpConnection(origin);
      for (const part of parts) await new Promise((sent) => socket.write(part, sent));
    };
    await Promise.all(Array.from({ length: count }, send));
    await sendRawRequest(origin, page);
    peak = Math.max(peak, getRssMegabytes(pid));
  }
  return peak - before;
}

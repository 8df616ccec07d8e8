import { once } from "node:events";
import { createServer } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { connectToCoordinator } from "../../coordinator/admin-client.js";
import { openSocket } from "../../worker-node/websocket.js";
import { spawnSetnet, waitForStatus } from "../helpers/cli.js";
import { createTemporaryDirectory } from "../helpers/temporary-files.js";

test.skipIf(process.platform === "win32")(
  "the status of a suspended coordinator times out with a hint",
  async () => {
    const out = createTemporaryDirectory();
    const { child } = spawnSetnet(["coordinator", "--out", out]);
    await waitForStatus(out, () => true);
    child.kill("SIGSTOP");
    const client = await connectToCoordinator(out, 200);
    await expect(client.getStatus()).rejects.toThrow(/does not answer.*Ctrl-Z/);
  },
);

test("a worker that is rejected for its Host header gets a hint, and may retry", async () => {
  const server = createServer((_request, response) => response.writeHead(403).end());
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  const address = { socketUrl: `ws://127.0.0.1:${server.address().port}/socket`, token: "token" };
  const closed = await new Promise((resolve) =>
    openSocket(address, {
      onOpen() {},
      onMessage() {},
      onClose: (...closeArguments) => resolve(closeArguments),
    }),
  );
  expect(closed).toEqual([expect.stringContaining("--public-url")]);
});

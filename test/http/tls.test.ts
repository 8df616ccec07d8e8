import { X509Certificate } from "node:crypto";
import { once } from "node:events";
import { readFileSync, statSync, writeFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import { connect } from "node:net";
import { join as joinPath } from "node:path";
import tls from "node:tls";
import { generate } from "selfsigned";
import { expect, onTestFinished, test, vi } from "vitest";
import { connectToCoordinator } from "../../coordinator/admin-client.js";
import { loadOrCreateCertificate } from "../../storage/tls-certificate.js";
import { InputError } from "../../common/errors.js";
import { parseJoinLink } from "../../protocol/wire/join-link.js";
import { getCertificateFingerprint } from "../../http/certificate-pinning.js";
import { readBuildHash } from "../../worker-node/build-hash.js";
import { runSetnet, spawnSetnet, waitUntil } from "../helpers/cli.js";
import { createTemporaryFile, createTemporaryDirectory } from "../helpers/temporary-files.js";
import { startTestCoordinator, startTestWorker, createSweep } from "../helpers/local-cluster.js";

const ALL_INTERFACES = { host: "0.0.0.0" };
const DAY_MS = 86_400_000;
const SERVER_AUTH_OID = "1.3.6.1.5.5.7.3.1";

async function createUserCertificate(name = "lab.example") {
  const { cert, key } = await loadOrCreateCertificate(createTemporaryDirectory(), name);
  const files = {
    tlsCert: createTemporaryFile("cert.pem", cert),
    tlsKey: createTemporaryFile("key.pem", key),
  };
  return { cert, key, files };
}

async function listen(server) {
  onTestFinished(() => void server.close());
  await once(server.listen(0, "127.0.0.1"), "listening");
  return server.address().port;
}

async function getHttpStatus(link, headers) {
  const client = link.startsWith("https") ? https : http;
  const request = client.get(link, { headers, rejectUnauthorized: false, agent: false });
  return (await once(request, "response"))[0].resume().statusCode;
}

test("a non-loopback host requires TLS, and keeps its certificate across restarts", async () => {
  const first = await startTestCoordinator(ALL_INTERFACES);
  const { directory, joinLink, localJoinLink } = first;
  expect(joinLink).toMatch(/^https:\/\/(?!0\.0\.0\.0).*#token=\w+&fingerprint=[\da-f]{64}$/);
  if (process.platform !== "win32") {
    expect(statSync(joinPath(directory, "certificate.json")).mode & 0o077).toBe(0);
  }
  await expect(getHttpStatus(localJoinLink.replace("https", "http"), {})).rejects.toThrow();
  // A connection that never starts its handshake must not delay shutdown.
  const idle = connect(Number(new URL(localJoinLink).port), "127.0.0.1").on("error", () => {});
  await once(idle, "connect");
  await first.close();

  const second = await startTestCoordinator({ ...ALL_INTERFACES, directory });
  expect(second.joinLink).toBe(joinLink);
  await (await connectToCoordinator(directory)).submitSweep(createSweep());
  await startTestWorker(second, { joinLink: localJoinLink });
  expect((await second.waitForSweep("test")).state).toBe("done");
});

test("a ten-year certificate of 0.1.0 and an expiring one are renewed, and their join links stay valid", async () => {
  const directory = createTemporaryDirectory();
  const getFingerprint = ({ cert }) => getCertificateFingerprint(new X509Certificate(cert));
  const { cert, private: key } = await generate(
    [{ name: "commonName", value: "setnet coordinator" }],
    { keyType: "ec", algorithm: "sha256", notAfterDate: new Date(Date.now() + 3650 * DAY_MS) },
  );
  writeFileSync(joinPath(directory, "certificate.json"), JSON.stringify({ format: 1, cert, key }));
  vi.setSystemTime(Date.now() - 500 * DAY_MS);
  const expiring = await loadOrCreateCertificate(directory, "lab.example").finally(() =>
    vi.useRealTimers(),
  );

  const coordinator = await startTestCoordinator({ ...ALL_INTERFACES, directory });
  const current = await loadOrCreateCertificate(directory, "lab.example");
  const { validFromDate, validToDate, keyUsage } = new X509Certificate(current.cert);
  expect((validToDate - validFromDate) / DAY_MS).toBeLessThanOrEqual(825);
  expect(keyUsage).toEqual([SERVER_AUTH_OID]);

  const fingerprints = [{ cert }, expiring, current].map(getFingerprint);
  expect(new Set(fingerprints).size).toBe(3);
  expect(parseJoinLink(coordinator.localJoinLink).fingerprint).toBe(fingerprints[2]);
  for (const fingerprint of fingerprints)
    await startTestWorker(coordinator, {
      joinLink: coordinator.localJoinLink.replace(fingerprints[2], fingerprint),
    });
  await coordinator.waitForStatus(({ workers }) => workers.length === 3);
});

test("a server with another key receives no data from a worker or the admin client, even with the pinned certificate in its chain", async () => {
  const { directory, localJoinLink } = await startTestCoordinator(ALL_INTERFACES);
  const [pinned, other] = [
    await loadOrCreateCertificate(directory, "lab.example"),
    await createUserCertificate(),
  ];
  let [connections, bytes] = [0, 0];
  const otherServer = tls.createServer(
    { key: other.key, cert: `${other.cert}\n${pinned.cert}` },
    (socket) => socket.on("data", (data) => (bytes += data.length)).on("error", () => {}),
  );
  otherServer.on("connection", (socket) => socket.on("close", () => connections++));
  const origin = `https://127.0.0.1:${await listen(otherServer)}`;

  const path = localJoinLink.slice(localJoinLink.indexOf("/join"));
  const worker = await runSetnet(["worker", origin + path]);
  expect(worker).toMatchObject({ code: 2, stderr: expect.stringContaining("fingerprint") });

  const file = joinPath(directory, "coordinator.json");
  writeFileSync(file, JSON.stringify({ ...JSON.parse(readFileSync(file, "utf8")), origin }));
  await expect((await connectToCoordinator(directory)).getStatus()).rejects.toThrow("fingerprint");
  await waitUntil(() => connections === 2);
  expect(bytes).toBe(0);
});

test("a link without a fingerprint does not trust a self-signed certificate", async () => {
  const coordinator = await startTestCoordinator(ALL_INTERFACES);
  const worker = await runSetnet(["worker", coordinator.localJoinLink.split("&")[0]]);
  expect(worker).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/self-signed.*in quotes/),
  });
  expect(parseJoinLink(coordinator.localJoinLink.slice(0, -1))).toBeUndefined();
  expect(parseJoinLink(coordinator.localJoinLink.replace("https", "http"))).toBeUndefined();
});

test("the user's certificate is served and pinned, and its names pass the Host check", async () => {
  const { cert, files } = await createUserCertificate();
  const { joinLink } = await startTestCoordinator(files);
  const { fingerprint256 } = new X509Certificate(cert);
  expect(parseJoinLink(joinLink).fingerprint).toBe(
    fingerprint256.replaceAll(":", "").toLowerCase(),
  );
  for (const [headers, status] of [
    [{ host: "lab.example:7070", origin: "https://lab.example:7070" }, 200],
    [{ host: "192.0.2.7" }, 200],
    [{ host: "site.example" }, 403],
    [{ host: "lab.example", origin: "http://lab.example" }, 403],
    [{ host: "192.0.2.7", origin: "https://192.0.2.8" }, 403],
  ]) {
    expect(await getHttpStatus(joinLink, headers), JSON.stringify(headers)).toBe(status);
  }
});

test("behind a reverse proxy, the link is the proxy's and a worker verifies it by CA", async () => {
  const certificate = await createUserCertificate("127.0.0.1");
  const proxy = tls.createServer(certificate, (outer) => {
    const inner = connect(Number(new URL(coordinator.localJoinLink).port), "127.0.0.1");
    for (const socket of [inner, outer]) socket.on("error", () => {});
    outer.pipe(inner).pipe(outer);
  });
  const publicUrl = `https://127.0.0.1:${await listen(proxy)}`;
  const coordinator = await startTestCoordinator({ publicUrl, buildHash: readBuildHash() });
  expect(coordinator.joinLink).toMatch(new RegExp(`^${publicUrl}/join#token=\\w+$`));
  const env = { NODE_EXTRA_CA_CERTS: certificate.files.tlsCert };
  const worker = spawnSetnet(["worker", coordinator.joinLink], { env });
  await waitUntil(() => coordinator.getStatus().workers.length === 1);
  worker.child.kill();

  const { localJoinLink } = await startTestCoordinator({ publicUrl: "https://lab.example/" });
  expect(
    await getHttpStatus(localJoinLink, { host: "lab.example", origin: "https://lab.example" }),
  ).toBe(200);
  expect(await getHttpStatus(localJoinLink, { origin: "https://lab.example" })).toBe(200);
  expect(await getHttpStatus(localJoinLink, { host: "site.example" })).toBe(403);
});

test("each invalid network option throws a specific InputError", async () => {
  const [{ files }, other] = [await createUserCertificate(), await createUserCertificate()];
  const damaged = createTemporaryDirectory();
  writeFileSync(joinPath(damaged, "certificate.json"), '{"format": 1, "cert": "", "key": ""}');
  for (const [options, message] of [
    [{ tlsCert: files.tlsCert }, "both --tls-cert and --tls-key"],
    [{ ...files, tlsKey: other.files.tlsKey }, "its unencrypted key"],
    [{ ...files, tlsCert: createTemporaryFile("empty.pem", "") }, "in PEM"],
    [{ ...files, tlsKey: joinPath(damaged, "absent.pem") }, "no such file"],
    [{ host: "127.0.0.1:7070" }, "without a port"],
    [{ publicUrl: "http://lab.example" }, "an https address"],
    [{ publicUrl: "https://lab.example/setnet" }, "without a path"],
    [{ ...ALL_INTERFACES, directory: damaged }, "makes a new certificate"],
  ]) {
    const error = await startTestCoordinator(options).catch((error) => error);
    expect(error).toBeInstanceOf(InputError);
    expect(error.message).toContain(message);
  }
});

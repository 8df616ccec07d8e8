/**
 * Runs what the Kubernetes manifests and the systemd units would run: their own commands and
 * variables, with only their directories, the port and the service's name changed.
 */
import { execFileSync } from "node:child_process";
import { X509Certificate } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { get } from "node:https";
import { join } from "node:path";
import { expect, test } from "vitest";
import { parse, parseAllDocuments } from "yaml";
import { ROOT } from "../../scripts/root.js";
import {
  occupyPort,
  runSetnet,
  spawnSetnet,
  waitForStatus,
  TINY_MODEL_FLAGS,
  waitUntil,
} from "../helpers/cli.js";
import { createTemporaryDirectory } from "../helpers/temporary-files.js";

const SWEEP = [..."--dataset demo --labeled 30 --set epochs=10000".split(" "), ...TINY_MODEL_FLAGS];

const readDeployFile = (path) => readFileSync(join(ROOT, "deploy", path), "utf8");
const parseVariables = (line) => Object.fromEntries(line.split(" ").map((pair) => pair.split("=")));
const imageEnv = parseVariables(/^ENV (.*)/m.exec(readDeployFile("Dockerfile"))[1]);
const mapValues = (object, transform) =>
  Object.fromEntries(Object.entries(object).map(([name, value]) => [name, transform(value)]));

/** Both get SIGTERM in mid-run, the worker first. */
async function expectCleanStop(coordinator, worker, out) {
  await waitForStatus(out, ({ workers }) => workers.length === 1);
  expect((await runSetnet(["submit", ...SWEEP, "--split", "never", "--out", out])).code).toBe(0);
  await waitForStatus(out, ({ runs }) => runs[0].step > 0);
  const { workerToken } = JSON.parse(readFileSync(join(out, "coordinator.json"), "utf8"));
  for (const service of [worker, coordinator]) {
    service.child.kill("SIGTERM");
    expect((await service.ended).code, service.stderr).toBe(0);
    expect(service.child.spawnargs + service.stdout + service.stderr).not.toContain(workerToken);
  }
  expect(coordinator.stderr).toMatch(/left: it was stopped[^]*All progress is saved/);
}

const posixTest = test.skipIf(process.platform === "win32");

posixTest("the pods' commands form a cluster from the secret, and pass the probes", async () => {
  const objects = parse(readDeployFile("kubernetes/kustomization.yaml")).resources.flatMap((file) =>
    parseAllDocuments(readDeployFile(`kubernetes/${file}`)).map((document) => document.toJS()),
  );
  const getPodSpec = (kind) => objects.find((object) => object.kind === kind).spec.template.spec;
  const secret = parse(
    execFileSync(join(ROOT, "deploy/kubernetes/make-secret.sh"), { encoding: "utf8" }),
  );
  const certificate = new X509Certificate(Buffer.from(secret.data["tls.crt"], "base64"));
  // Apple's rules: serverAuth, and at most 825 days.
  expect(certificate.keyUsage).toEqual(["1.3.6.1.5.5.7.3.1"]);
  expect(certificate.validToDate - certificate.validFromDate).toBeLessThan(825 * 86_400_000);
  const { port, free } = await occupyPort();
  free();

  function startPod({ containers: [{ args, env, volumeMounts }], volumes }) {
    const root = createTemporaryDirectory();
    for (const { name, mountPath } of volumeMounts) {
      mkdirSync(join(root, mountPath));
      const source = volumes.find((volume) => volume.name === name)?.secret;
      if (!source) continue;
      expect(source.secretName).toBe(secret.metadata.name);
      const all = Object.keys(secret.data).map((key) => ({ key, path: key }));
      for (const { key, path } of source.items ?? all)
        writeFileSync(join(root, mountPath, path), secret.data[key], "base64");
    }
    const podEnv = Object.fromEntries(env.map(({ name, value }) => [name, value]));
    const localEnv = mapValues({ ...imageEnv, ...podEnv }, (value) =>
      value.startsWith("/")
        ? join(root, value)
        : value
            .replace("//setnet:", "//localhost:")
            .replace("7070", port)
            .replace("0.0.0.0", "127.0.0.1"),
    );
    return Object.assign(spawnSetnet(args, { env: localEnv }), { out: localEnv.SETNET_OUT });
  }

  const [coordinator, worker] = ["StatefulSet", "Deployment"].map(getPodSpec).map(startPod);
  await waitForStatus(coordinator.out, () => true);
  const [{ startupProbe, readinessProbe, livenessProbe }] = getPodSpec("StatefulSet").containers;
  for (const { httpGet } of [startupProbe, readinessProbe, livenessProbe]) {
    // A kubelet calls the pod by its address, and checks no certificate.
    const options = { headers: { host: "10.1.2.3:7070" }, rejectUnauthorized: false };
    const url = `${httpGet.scheme}://127.0.0.1:${port}${httpGet.path}`;
    const [response] = await once(get(url, options), "response");
    expect(response.resume().statusCode).toBe(200);
  }
  await expectCleanStop(coordinator, worker, coordinator.out);
});

posixTest("the units' commands form a cluster", async () => {
  const root = createTemporaryDirectory();
  const [coordinator, worker] = ["coordinator", "worker@"].map((name) => {
    const unit = readDeployFile(`systemd/setnet-${name}.service`);
    const variables = parseVariables(/^Environment=(.*)/m.exec(unit)[1]);
    const env = mapValues(variables, (path) => join(root, path));
    const args = /^ExecStart=setnet (.*)/m.exec(unit)[1].split(" ");
    return Object.assign(spawnSetnet(args, { env }), { out: env.SETNET_OUT });
  });
  await expectCleanStop(coordinator, worker, coordinator.out);
});

test("`train` in the image keeps the join link out of the container's log", async () => {
  const out = createTemporaryDirectory();
  const env = { ...imageEnv, SETNET_OUT: out, SETNET_HOST: "127.0.0.1", SETNET_PORT: "" };
  const training = spawnSetnet(["train", ...SWEEP, "--workers", "0"], { env });
  await waitUntil(() => /join link/i.test(training.stderr));
  training.child.kill("SIGTERM");
  const { stdout, stderr } = await training.ended;
  expect(stderr).toContain("shows the join link");
  expect(stdout + stderr).not.toContain("token=");
});

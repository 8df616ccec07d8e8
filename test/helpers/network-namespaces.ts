/** Simulates two hosts with isolated network namespaces connected by a veth pair. */
import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { onTestFinished } from "vitest";
import { CLEAN_ENV, CLI_PATH } from "./cli.js";

export const [SERVER, GUEST] = ["server", "guest"].map((name) => `setnet-${name}-${process.pid}`);
export const canCreateNamespaces = process.getuid?.() === 0 && spawnSync("ip", ["-V"]).status === 0;

export const runIpCommand = (words) => execFileSync("ip", words.split(" "));

export function connectNamespaces() {
  for (const namespace of [SERVER, GUEST]) {
    runIpCommand(`netns add ${namespace}`);
    onTestFinished(() => void runIpCommand(`netns delete ${namespace}`));
  }
  runIpCommand(`-n ${SERVER} link add eth0 type veth peer name eth0 netns ${GUEST}`);
  [SERVER, GUEST].forEach((namespace, index) => {
    runIpCommand(`-n ${namespace} address add 192.0.2.${index + 1}/24 dev eth0`);
    for (const device of ["lo", "eth0"]) runIpCommand(`-n ${namespace} link set ${device} up`);
  });
}

export function spawnSetnetInNamespace(namespace, args) {
  const child = spawn("ip", ["netns", "exec", namespace, process.execPath, CLI_PATH, ...args], {
    env: CLEAN_ENV,
  });
  onTestFinished(() => void child.kill("SIGKILL"));
  const started = { child, stderr: "", ended: once(child, "close") };
  child.stderr.on("data", (text) => (started.stderr += text));
  return started;
}

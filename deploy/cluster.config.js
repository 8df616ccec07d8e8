/**
 * `pm2 start deploy/cluster.config.js` starts a coordinator and a worker for each GPU and each
 * remaining core, or only the workers if SETNET_JOIN is set. docs/cluster.md lists the variables.
 */
const { execFileSync, spawnSync } = require("node:child_process");
const { existsSync } = require("node:fs");
const { join, resolve } = require("node:path");

const ROOT = join(__dirname, "..");
const settings = Object.fromEntries(
  Object.entries(process.env).filter(([name, value]) => name.startsWith("SETNET_") && value),
);

// pm2 reads this file once, before it starts any process, so install and build here.
const setup = spawnSync(process.execPath, [join(ROOT, "scripts/setup.js")], { stdio: "inherit" });
if (setup.status !== 0) process.exit(1);

// Paths are relative to where pm2 was called, and the processes run in the checkout.
const out = resolve(settings.SETNET_OUT ?? join(ROOT, "runs/cluster"));
const env = { ...settings, SETNET_OUT: out };
for (const [name, value] of Object.entries(settings)) {
  if (/^SETNET_(DATA_DIR|EMBEDDINGS|TLS_CERT|TLS_KEY|\w+_TOKEN_FILE)$/.test(name))
    env[name] = resolve(value);
}
const sweepName = settings.SETNET_SWEEP ?? "paper";
const sweep =
  /\.(ya?ml|json)$/i.test(sweepName) && existsSync(sweepName) ? resolve(sweepName) : sweepName;

const workerCount = settings.SETNET_WORKERS ?? "";
if (!/^\d{0,3}$/.test(workerCount)) {
  console.error("error: SETNET_WORKERS must be a whole number from 0 to 999.");
  process.exit(2);
}
const engineRequests = JSON.parse(
  execFileSync(process.execPath, [
    join(ROOT, "dist/worker-node/device-assignment.js"),
    settings.SETNET_ENGINE ?? "auto",
    workerCount,
  ]),
);

const sharedOptions = {
  namespace: "setnet",
  cwd: ROOT,
  // Relative, because pm2 takes a script with a space in it for a shell command.
  script: "dist/cli/main.js",
  env,
  // Windows has no signals. The timeout covers uploading results and writing checkpoints.
  shutdown_with_message: true,
  kill_timeout: 30_000,
  // Exit code 2 is a configuration error, such as a wrong token or a busy port: a restart cannot fix it.
  stop_exit_codes: [2],
  exp_backoff_restart_delay: 200,
  // pm2's own metrics would cost each process time and memory.
  pmx: false,
};
const coordinator = { ...sharedOptions, name: "setnet-coordinator", args: ["coordinator", sweep] };
const workers = engineRequests.map(({ gpu }, index) => ({
  ...sharedOptions,
  name: `setnet-worker-${index + 1}`,
  args: gpu === undefined ? ["worker"] : ["worker", "--gpu", String(gpu)],
}));

if (settings.SETNET_JOIN) {
  console.error("setnet: these workers join another machine's cluster. Logs: pm2 logs");
} else {
  const outFlag = settings.SETNET_OUT ? ` --out "${out}"` : "";
  console.error(`setnet: progress and results: npx setnet status${outFlag}`);
  console.error(`setnet: files: ${out}\nsetnet: logs: pm2 logs`);
}

module.exports = { apps: settings.SETNET_JOIN ? workers : [coordinator, ...workers] };

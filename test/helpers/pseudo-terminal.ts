/** Runs the built command on a pseudo-terminal, through util-linux's `script`. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { onTestFinished } from "vitest";
import { quoteShellArgument } from "../../common/shell-quote.js";
import { CLEAN_ENV, CLI_PATH } from "./cli.js";

export const HAS_TERMINAL = process.platform === "linux";

export const formatCommand = (args: string[]) =>
  [process.execPath, CLI_PATH, ...args].map((word) => quoteShellArgument(word)).join(" ");

/** `output` accumulates the terminal's output. Killing `child` hangs up the terminal. */
export function startOnTerminal(shellCommand: string, { env = {}, cwd = undefined } = {}) {
  const child = spawn("script", ["--quiet", "--command", shellCommand, "/dev/null"], {
    cwd,
    env: { ...CLEAN_ENV, SHELL: "/bin/sh", SETNET_ENGINE: "wasm", ...env },
  });
  onTestFinished(() => void child.kill("SIGKILL"));
  const terminal = { child, output: "", ended: once(child, "close").then(() => terminal.output) };
  child.stdout.setEncoding("utf8").on("data", (text) => (terminal.output += text));
  return terminal;
}

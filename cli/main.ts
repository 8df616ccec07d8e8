#!/usr/bin/env node
import { CommanderError } from "commander";
import { enableWideVectors } from "../kernels/node/wasm-module.js";
import { OperationalError, InputError } from "../common/errors.js";
import { logFatalError } from "./output/logger.js";
import { InterruptedError, printStderr } from "./output/print.js";
import { createProgram } from "./program.js";

const EXIT_CODES = { success: 0, failure: 1, invalidInput: 2 };

/** Prints `error`, and returns the exit code. */
function reportError(error: unknown): number {
  // Commander has printed its own message, or the help.
  if (error instanceof CommanderError)
    return error.exitCode === 0 ? EXIT_CODES.success : EXIT_CODES.invalidInput;
  if (error instanceof InputError) {
    logFatalError(error.message);
    return EXIT_CODES.invalidInput;
  }
  if (error instanceof InterruptedError) {
    printStderr(error.message);
    return EXIT_CODES.failure;
  }
  // System errors, such as ENOSPC, need no stack trace.
  const isExpected =
    error instanceof OperationalError || (error instanceof Error && "syscall" in error);
  logFatalError(isExpected ? error.message : ((error as Error).stack ?? String(error)));
  return EXIT_CODES.failure;
}

// A reader such as `head` may exit early, which ends a filter. A command that handles SIGTERM has
// work in progress, and continues without a reader.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code !== "EPIPE") process.exit(reportError(error));
  if (process.listenerCount("SIGTERM") === 0) process.exit(EXIT_CODES.success);
});
process.stderr.on("error", () => undefined);

// An empty variable counts as unset.
for (const [name, value] of Object.entries(process.env)) {
  if (name.startsWith("SETNET_") && !value) delete process.env[name];
}
// Commander treats any value of a boolean option's variable as true.
if (/^(0|false|no)$/i.test(process.env.SETNET_NO_LINK ?? "")) delete process.env.SETNET_NO_LINK;

enableWideVectors();
// Loading every method and dataset would slow the start of each command.
const isHelpRequested = process.argv.some((word) => ["help", "--help", "-h"].includes(word));
const helpLists = isHelpRequested ? await import("./output/help-lists.js") : undefined;
const exitCode = await createProgram(helpLists?.formatHelpLists)
  .parseAsync(process.argv)
  .catch(async (error: unknown) => {
    if (error instanceof CommanderError && error.code === "commander.unknownOption") {
      const { getSettingFlagHint } = await import("./hints/setting-hint.js");
      const hint = getSettingFlagHint(process.argv.slice(2));
      if (hint) printStderr(hint);
      else if (/'-(\d|[^-'][^']* )/.test(error.message))
        printStderr("Put -- before a sentence that starts with a dash.");
    }
    throw error;
  })
  .then(() => EXIT_CODES.success, reportError);
// A download or a GPU device may keep the event loop alive, so flush the pipes and exit explicitly.
for (const stream of [process.stdout, process.stderr]) {
  await new Promise((resolve) => stream.write("", resolve));
}
process.exit(exitCode);

import { Command } from "commander";
import { createRequire } from "node:module";
import { InputError } from "../common/errors.js";
import { COMMANDS, DATA_COMMANDS, type CommandSpec } from "./commands/index.js";
import { enableJsonLogging } from "./output/logger.js";
import type { formatHelpLists } from "./output/help-lists.js";
import { redactTokens } from "./output/token-redaction.js";
import { rejectConflictingRepeats } from "./options.js";

/** Precedence: the positional argument, `--out`, SETNET_OUT, the default. */
function resolveDirectoryArgument(command: Command): string {
  const [argument] = command.args;
  const { out } = command.opts<{ out?: string }>();
  if (argument && command.getOptionValueSource("out") === "cli") {
    const hasToOption = command.options.some(({ long }) => long === "--to");
    throw new InputError(
      `Name the directory once: ${argument}, or --out ${out}.${hasToOption ? " --to says where to write." : ""}`,
    );
  }
  const directory = argument ?? out;
  if (!directory) throw new InputError(`Name the sweep's directory: setnet ${command.name()} DIR`);
  return directory;
}

/** `formatLists` is needed only to print help. */
export function createProgram(formatLists?: typeof formatHelpLists): Command {
  function addCommand(parent: Command, prefix: string, spec: CommandSpec): void {
    const command = parent.command(spec.name).description(spec.summary);
    spec.arguments?.forEach((argument) => command.addArgument(argument));
    if (spec.takesDirectory) command.argument("[directory]", "the same as --out");
    spec.options?.forEach((option) => command.addOption(option));
    rejectConflictingRepeats(command);
    if (formatLists && spec.helpLists)
      command.addHelpText("after", `\n${formatLists(spec.helpLists)}`);
    const examples = spec.examples.map((example) =>
      `  ${prefix} ${spec.name} ${example}`.trimEnd(),
    );
    command.addHelpText("after", `\nExample:\n${examples.join("\n")}`).action(async (...values) => {
      if (command.opts().logFormat === "json") await enableJsonLogging(spec.name);
      if (spec.takesDirectory) values[0] = resolveDirectoryArgument(command);
      await (await spec.loadModule()).run(...(values as never[]));
    });
  }

  const program = new Command("setnet")
    .description("Train semantic parsers from a few labeled pairs and many unlabeled utterances.")
    .version(createRequire(import.meta.url)("setnet/package.json").version)
    .addHelpText("after", "\nExample:\n  setnet train demo")
    .configureOutput({ outputError: (message, write) => write(redactTokens(message)) })
    .exitOverride();
  for (const spec of COMMANDS) addCommand(program, "setnet", spec);
  const data = program
    .command("data")
    .description("check your own files, or get the benchmarks")
    .addHelpText("after", "\nExample:\n  setnet data fetch");
  for (const spec of DATA_COMMANDS) addCommand(data, "setnet data", spec);
  return program;
}

import { toFlagName } from "../../experiments/sweep-file/flags.js";
import { describeSettings } from "../../training/settings.js";
import { COMMANDS } from "../commands/index.js";
import { toSingleLine } from "../../common/escape.js";

/** Suggests `--set` for a setting passed as a flag, such as `--epochs 10`. Takes argv from the command on. */
export function getSettingFlagHint([command, ...args]: string[]): string | undefined {
  const flags = COMMANDS.find(({ name }) => name === command)?.options?.map(({ long }) => long);
  if (!flags?.includes("--set")) return undefined;
  const settings = describeSettings().map(({ name }) => name);
  for (const [index, word] of args.entries()) {
    const next = /^[^-]/.test(args[index + 1] ?? "") ? args[index + 1] : "VALUE";
    const [flag, value = next] = word.split("=");
    const setting = settings.find((name) => [`--${name}`, toFlagName(name)].includes(flag));
    if (setting && !flags.includes(flag))
      return `${setting} is a setting: write --set ${setting}=${toSingleLine(value)}`;
  }
  return undefined;
}

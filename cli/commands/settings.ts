import { printStdout } from "../output/print.js";
import { formatSettingsPage, formatSettingsText } from "../output/settings.js";

export function run({ markdown }: { markdown?: boolean }): void {
  printStdout(markdown ? formatSettingsPage() : formatSettingsText());
}

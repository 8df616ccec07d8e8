/** Every setting, with its range from the schema and its defaults from the methods and models. */
import {
  getDefaultSettings,
  type SampleDatasetName,
} from "../../experiments/sweep-file/setting-defaults.js";
import { sortBy } from "../../common/collections.js";
import { METHOD_NAMES } from "../../training/methods/registry.js";
import { DEFAULT_MODEL, MODEL_NAMES } from "../../parser/models/registry.js";
import { describeSettings } from "../../training/settings.js";
import { formatMarkdownTable } from "../../common/text-table.js";

/** A setting's default is shown for the first of these datasets that uses it. */
const SAMPLE_DATASET_NAMES: SampleDatasetName[] = ["demo", "custom", "mspars"];
const LEGEND =
  "† follows the dataset or its size, and is given for the demo with all its pairs labeled.";

const PAGE_HEADER = `# Settings

\`--set NAME=VALUE\` changes a setting, and \`--set NAME=A,B\` makes runs for each value. In
[a sweep file](cli.md#sweeps) they stand under \`set\`. A method ignores the settings that it does not
read, and the command names any that no run of the sweep reads. Each run's \`settings\` in
\`results.json\` has the values that it took.

A default with ${LEGEND}
[Data](data.md#the-benchmarks) has the benchmarks' own.

\`setnet settings\` prints the same, and \`setnet settings --markdown > docs/settings.md\` writes this page.`;

function formatMethodDefault(name: string, method: string, model: string): string | undefined {
  const values = SAMPLE_DATASET_NAMES.flatMap(
    (sample) => getDefaultSettings(sample, method, model)?.[name] ?? [],
  );
  return values.length > 0 ? `${values[0]}${new Set(values).size > 1 ? "†" : ""}` : undefined;
}

/** The default of most methods, and then the exceptions. Empty if no method reads it. */
function formatModelDefaults(name: string, model: string): string {
  const groups = Map.groupBy(METHOD_NAMES, (method) => formatMethodDefault(name, method, model));
  groups.delete(undefined);
  return sortBy([...groups], ([, methods]) => -methods.length)
    .map(([value, methods], i) => (i === 0 ? value : `${value} under ${methods.join(", ")}`))
    .join(", but ");
}

function formatDefaults(name: string): string {
  if (name === "model") return DEFAULT_MODEL;
  const baseDefaults = formatModelDefaults(name, DEFAULT_MODEL);
  const others = MODEL_NAMES.flatMap((model) => {
    const defaults = formatModelDefaults(name, model);
    return defaults && defaults !== baseDefaults ? `with ${model}: ${defaults}` : [];
  });
  return [baseDefaults, ...others].filter(Boolean).join("; ");
}

function formatApplicableMethods(name: string): string {
  const [builtInMethods, customMethods] = (["demo", "custom"] as const).map((sample) =>
    METHOD_NAMES.filter((method) =>
      MODEL_NAMES.some((model) => name in (getDefaultSettings(sample, method, model) ?? {})),
    ),
  );
  if (builtInMethods.length === 0) return `${formatMethods(customMethods)}, on your own data`;
  if (customMethods.length === 0)
    return `${formatMethods(builtInMethods)}, on the benchmarks and the demo`;
  return formatMethods(builtInMethods);
}

function formatMethods(methods: string[]): string {
  const others = METHOD_NAMES.filter((method) => !methods.includes(method));
  if (others.length === 0) return "all methods";
  return others.length <= 2 ? `all methods but ${others.join(" and ")}` : methods.join(", ");
}

export function formatSettingsText(): string {
  const settings = describeSettings().map(
    ({ name, description, range }) =>
      `${name}: ${range}\n  ${description}\n  Default: ${formatDefaults(name)}.\n  Read by ${formatApplicableMethods(name)}.`,
  );
  return [`Methods: ${METHOD_NAMES.join(", ")}`, ...settings, LEGEND].join("\n\n");
}

export function formatSettingsPage(): string {
  const rows = describeSettings().map(({ name, description, range }) => [
    `\`${name}\``,
    description,
    range,
    formatDefaults(name),
    formatApplicableMethods(name),
  ]);
  const columns = ["setting", "meaning", "range", "default", "read by"];
  return `${PAGE_HEADER}\n\n${formatMarkdownTable(columns, rows)}`;
}

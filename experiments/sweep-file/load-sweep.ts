import { InputError } from "../../common/errors.js";
import { readCustomData } from "../../datasets/custom/read-files.js";
import { readBpeCodes } from "../../datasets/formats/bpe-codes.js";
import type { ColumnOptions } from "../../datasets/formats/columns.js";
import { throwOnRowErrors } from "../../datasets/formats/table.js";
import { type Sweep, isReservedName } from "../../protocol/api/sweep.js";
import { pickCustomDataConfig } from "./custom-data-config.js";
import { parseSweepFlags, type SweepFlags, toFlagName } from "./flags.js";
import { expandSweep } from "./grid-expansion.js";
import { readSweepConfig } from "./parse-yaml.js";
import type { SweepConfig } from "./schema.js";
import { getUnusedSettingWarnings } from "./unused-settings.js";

type NoticeOptions = Pick<ColumnOptions, "onNotice">;

const CUSTOM_DATA_METHOD = "setnet-plus";
/** From about this many pairs and utterances, planning takes seconds. */
const SLOW_PLANNING_THRESHOLD = 5000;

/** `source` is a preset or a sweep file. Without one, the flags alone describe the sweep. */
export async function loadSweepFromSource(
  source?: string,
  flags: SweepFlags & NoticeOptions = {},
): Promise<Sweep> {
  const overrides = parseSweepFlags(flags);
  const config = source === undefined ? {} : await readSweepConfig(source);
  const file = overrides.codes ?? config.codes;
  const codes = file === undefined ? undefined : await readBpeCodes(file);
  return buildSweep(config, overrides, { onNotice: flags.onNotice, codes });
}

/** Reads any custom data files, since a `Sweep` embeds their contents rather than their paths. */
export async function buildSweep(
  config: SweepConfig,
  overrides: SweepConfig,
  { onNotice, codes }: NoticeOptions & Pick<Sweep, "codes">,
): Promise<Sweep> {
  if (config.codes && !codes) {
    throw new InputError("A sweep that names a file of codes is started with `setnet submit`.");
  }
  const sweep = {
    ...(await expandSweepWithCustomData(config, overrides, { onNotice })),
    ...(codes && { codes }),
  };
  // Without `onNotice`, these are emitted as process warnings.
  for (const message of getUnusedSettingWarnings(sweep)) (onNotice ?? process.emitWarning)(message);
  const { train = [], unlabeled = [] } = sweep.data ?? {};
  if (train.length + unlabeled.length >= SLOW_PLANNING_THRESHOLD) {
    onNotice?.(
      "Before training starts, each run is planned, which learns the notation and how values are worded. That takes about a minute for 100,000 pairs.",
    );
  }
  return sweep;
}

async function expandSweepWithCustomData(
  config: SweepConfig,
  overrides: SweepConfig,
  { onNotice }: NoticeOptions,
): Promise<Sweep> {
  const { train, folds, ...others } = {
    ...pickCustomDataConfig(config),
    ...pickCustomDataConfig(overrides),
  };
  if (train === undefined) {
    const [unexpectedKey] = Object.keys(pickCustomDataConfig({ ...others, folds }));
    if (unexpectedKey)
      throw new InputError(
        `${toFlagName(unexpectedKey)} goes with your own pairs: add --train FILE.`,
      );
    return expandSweep(config, overrides);
  }
  if ([overrides, config, ...(config.grids ?? [])].some(({ dataset }) => dataset)) {
    throw new InputError("--train takes the place of a dataset or preset. Keep one of the two.");
  }
  const { data, rowErrors } = await readCustomData({ ...others, train, onNotice });
  throwOnRowErrors(rowErrors);
  const name = isReservedName(data.name) ? `own-${data.name}` : data.name;
  const defaults = { name, dataset: [data.name], method: [CUSTOM_DATA_METHOD] };
  return { ...expandSweep({ ...defaults, ...config }, overrides), data, folds };
}

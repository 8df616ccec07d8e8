/** Prints results as Markdown tables, one row at a time, with one quantity in each cell. */
import { median } from "d3-array";

const formatRow = (cells) => `| ${cells.join(" | ")} |`;
const formatTime = (seconds) =>
  seconds < 1 ? `${(1000 * seconds).toPrecision(3)} ms` : `${seconds.toPrecision(3)} s`;

/** Percentage of utterances with the same form on all back ends. Only setnet normalizes spaces. */
function computeAgreementPercent([first, ...others]) {
  const strip = (form) => form?.replaceAll(" ", "");
  const same = first.filter((form, i) => others.every((forms) => strip(forms[i]) === strip(form)));
  return (100 * same.length) / first.length;
}

/** Returns the cells that apply, as `[column, text]`. `results` maps a back end to its rounds. */
function buildCells({ operationCount = 1, flops, score, comparesForms }, results) {
  const backends = [...results.keys()];
  const getMedian = (backend, key) => median(results.get(backend), (result) => result[key]);
  const getSeconds = (backend) => getMedian(backend, "seconds");
  const getForms = (backend) => results.get(backend)[0].forms;
  const baseline = backends.find(({ isBaseline }) => isBaseline);
  const getAccuracy = (backend) =>
    score && getForms(backend).length ? score(getForms(backend)) : getMedian(backend, "accuracy");
  /** A value that is NaN or undefined has no column. */
  const buildColumns = (quantity, digits, getValue) =>
    backends.flatMap((backend) => {
      const value = getValue(backend);
      return Number.isFinite(value) ? [[`${backend.name} ${quantity}`, value.toFixed(digits)]] : [];
    });
  return [
    ...backends.map((backend) => [backend.name, formatTime(getSeconds(backend) / operationCount)]),
    ...buildColumns("speedup", 2, (backend) =>
      baseline && backend !== baseline ? getSeconds(baseline) / getSeconds(backend) : undefined,
    ),
    ...buildColumns("% of peak", 0, (b) => (100 * flops) / getSeconds(b) / b.peakFlops),
    ...buildColumns("peak MB", 0, (backend) => getMedian(backend, "kilobytes") / 1024),
    ...buildColumns("accuracy", 1, getAccuracy),
    ...buildColumns("% busy", 0, (backend) => getMedian(backend, "busyPercent")),
    ...buildColumns("% overhead", 1, (backend) => getMedian(backend, "overheadPercent")),
    ...(comparesForms
      ? [["% same forms", computeAgreementPercent(backends.map(getForms)).toFixed(1)]]
      : []),
  ];
}

/** Returns a function that prints one case's row. It starts a new table when the columns change. */
export function createTablePrinter() {
  let lastHeader;
  return (title, benchmarkCase, results) => {
    const cells = [["Work", title], ...buildCells(benchmarkCase, results)];
    const header = formatRow(cells.map(([column]) => column));
    if (header !== lastHeader) console.log(`\n${header}\n${formatRow(cells.map(() => "---"))}`);
    lastHeader = header;
    console.log(formatRow(cells.map(([, text]) => text)));
  };
}

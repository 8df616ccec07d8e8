import type { JSX } from "preact";
import type { ChartSpec } from "../charts/chart-spec.js";
import { Chart } from "../charts/chart.js";
import type { ReportBlock, CellParts } from "../report-content.js";

/** Renders a block's charts, then its table. */
export function BlockView({ block, id }: { block: ReportBlock; id: string }): JSX.Element {
  const { title, source, charts, columns, rows } = block;
  const [main, ...others] = charts;
  return (
    <article class="card" id={id}>
      <h3 id={`${id}-title`}>
        {title} {source && <span class="source">{source}</span>}
      </h3>
      {main && <Chart {...main} height={280} />}
      {others.length > 0 && <SmallMultiples charts={others} />}
      {/* Focusable, so that the arrow keys can scroll a wide table. */}
      <div class="scroller" role="group" aria-labelledby={`${id}-title`} tabIndex={0}>
        <table aria-labelledby={`${id}-title`}>
          <thead>
            <tr>
              {columns.map((column) => (
                <th scope="col" class={column.contentType}>
                  {column.title}
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {rows.map(([head, ...cells]) => (
              <tr>
                <th scope="row" class={columns[0].contentType}>
                  {head.main}
                </th>
                {cells.map((cell, i) => (
                  <td class={columns[i + 1].contentType}>
                    <CellView {...cell} />
                  </td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      </div>
    </article>
  );
}

export function SmallMultiples({ charts }: { charts: ChartSpec[] }): JSX.Element {
  return (
    <div class="multiples">
      {charts.map((chart) => (
        <Chart {...chart} height={170} />
      ))}
    </div>
  );
}

function CellView({
  main,
  standardDeviation,
  interval,
  paper,
  significance,
}: CellParts): JSX.Element {
  const notes = [standardDeviation, interval, paper && `paper ${paper}`].filter(Boolean);
  return (
    <>
      {significance ? <b class={significance}>{main}</b> : main}
      <small>{notes.map((note) => [" ", <span>{note}</span>])}</small>
    </>
  );
}

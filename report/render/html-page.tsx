/** Renders the report as one self-contained HTML page without scripts. */
import type { JSX } from "preact";
import { renderToString } from "preact-render-to-string";
import { BlockView, SmallMultiples } from "./html-table.js";
import type { ReportBlock, CellParts, ReportSection, ReportContent } from "../report-content.js";

interface ReportPageProps {
  content: ReportContent;
  style: { text: string; sha256Base64: string };
  /** Contents of the files to embed as data URLs, by file name. */
  downloads: Record<string, string>;
}

const LEGEND_NOTES: Partial<Record<keyof CellParts, string>> = {
  standardDeviation: "A figure is the mean over seeds; ± and the bands are its standard deviation.",
  interval: "Brackets hold a 95% interval.",
  significance: "A gain is in bold if its interval leaves out zero.",
  paper: "A line marked “paper” gives the figure that the paper reports.",
};

const getBlockId = (section: number, block: number): string => `part-${section + 1}-${block + 1}`;

export function renderReportPage({ content, style, downloads }: ReportPageProps): string {
  const policy = `default-src 'none'; style-src 'sha256-${style.sha256Base64}'; img-src data:; base-uri 'none'; form-action 'none'`;
  const page = renderToString(
    <html lang="en">
      <head>
        <meta charset="utf-8" />
        <meta http-equiv="content-security-policy" content={policy} />
        <meta name="viewport" content="width=device-width, initial-scale=1" />
        <title>{`${content.title}: a setnet report`}</title>
        {/* Prevents the browser's request for /favicon.ico. */}
        <link rel="icon" href="data:," />
        <style dangerouslySetInnerHTML={{ __html: style.text }} />
      </head>
      <body>
        <Header content={content} downloads={downloads} />
        <TableOfContents sections={content.sections} />
        <main>
          {content.sections.map(({ title, description, blocks }, section) => (
            <section>
              <h2>{title}</h2>
              {description && <p class="quiet">{description}</p>}
              <Overview blocks={blocks} />
              {blocks.map((block, i) => (
                <BlockView block={block} id={getBlockId(section, i)} />
              ))}
            </section>
          ))}
        </main>
      </body>
    </html>,
  );
  return `<!doctype html>\n${page}\n`;
}

function Header({ content, downloads }: Omit<ReportPageProps, "style">): JSX.Element {
  return (
    <header>
      <p class="brand">setnet report</p>
      <h1>{content.title}</h1>
      <dl>
        {content.summaryStats.map(([value, label]) => (
          <div>
            <dt class="quiet">{label}</dt>
            <dd>{value}</dd>
          </div>
        ))}
      </dl>
      {content.notices.map((notice) => (
        <p class="notice">{notice}</p>
      ))}
      <p class="quiet">{buildLegend(content)}</p>
      <ul class="downloads" aria-label="Downloads">
        {Object.entries(downloads).map(([name, text]) => (
          <li>
            <a download={name} href={`data:application/octet-stream,${encodeURIComponent(text)}`}>
              {name}
            </a>
          </li>
        ))}
      </ul>
    </header>
  );
}

/** Returns the legend notes for the cell parts that occur in the report. */
function buildLegend({ sections }: ReportContent): string {
  const cells = sections.flatMap(({ blocks }) => blocks.flatMap(({ rows }) => rows.flat()));
  const notes = Object.entries(LEGEND_NOTES) as [keyof CellParts, string][];
  return notes.flatMap(([part, note]) => (cells.some((cell) => cell[part]) ? note : [])).join(" ");
}

/** Shows the first charts of a long section side by side. */
function Overview({ blocks }: { blocks: ReportBlock[] }): JSX.Element | null {
  const charts = blocks.flatMap((block) => block.charts.slice(0, 1)).slice(0, 3);
  if (charts.length < 2 || blocks.length < 6) return null;
  return (
    <div class="card">
      <SmallMultiples charts={charts} />
    </div>
  );
}

function TableOfContents({ sections }: { sections: ReportSection[] }): JSX.Element {
  return (
    <nav aria-label="Contents">
      {sections.map(({ title, blocks }, section) => (
        <>
          <p>{title}</p>
          <ul>
            {blocks.map((block, i) => (
              <li>
                <a href={`#${getBlockId(section, i)}`}>{block.title}</a>
              </li>
            ))}
          </ul>
        </>
      ))}
    </nav>
  );
}

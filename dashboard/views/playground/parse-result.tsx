import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import { formatPercent } from "../../../common/format.js";
import type { InspectedParse } from "../../../protocol/api/inspection.js";
import { highlightDiff } from "../../components/form-diff.js";
import { Notice } from "../../components/page-elements.js";

const NO_PARSE_MESSAGES: Record<string, string> = {
  empty: "The sentence has no words.",
  "invalid-text": "The sentence shows signs of a wrong encoding.",
};

export function ParseResultPanel({ parse }: { parse: InspectedParse }): JSX.Element {
  return useMemo(() => {
    const { best, reason = "", confidence, minConfidence, isCalibrated, attention } = parse;
    if (best.length === 0) {
      return (
        <Notice severity="warning" title="No parse">
          {NO_PARSE_MESSAGES[reason] ?? "The model found no well-formed form. Try other words."}
        </Notice>
      );
    }
    const [first, ...others] = best;
    return (
      <div class="halves">
        <section class="card stack">
          {reason && (
            <Notice severity="warning" title="No parse">
              The confidence is below the model's threshold of {minConfidence}.
            </Notice>
          )}
          <div class="row">
            <h2>{reason ? "Rejected candidate" : "Best parse"}</h2>
            <span class="note end">
              score {first.score.toFixed(2)}, confidence {formatPercent(confidence)}
              {!isCalibrated && " (uncalibrated)"}
            </span>
          </div>
          {reason ? <code class="rejected">{first.form}</code> : <output>{first.form}</output>}
          {others.length > 0 && <h2>The next best</h2>}
          <ol class="rivals">
            {others.map(({ form, score }) => (
              <li>
                <code>{highlightDiff([first.form, form], 1, "mark")}</code>
                <span class="note">{score.toFixed(2)}</span>
              </li>
            ))}
          </ol>
        </section>
        {attention && <AttentionHeatmap {...attention} />}
      </div>
    );
  }, [parse]);
}

function AttentionHeatmap(attention: NonNullable<InspectedParse["attention"]>): JSX.Element {
  const { source, target, weights } = attention;
  return (
    <section class="card stack">
      <h2>Attention</h2>
      <p class="note">The words that the model looked at as it wrote each of its tokens.</p>
      <div class="scroll" tabIndex={0} role="region" aria-label="Attention map">
        <table class="attention">
          <thead>
            <tr>
              <td />
              {source.map((word) => (
                <th scope="col">
                  <span>{word}</span>
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {target.map((token, row) => (
              <tr>
                <th scope="row">{token}</th>
                {weights[row].map((weight, column) => (
                  <td
                    style={{ "--weight": formatPercent(weight) }}
                    title={`${token} on ${source[column]}: ${formatPercent(weight)}`}
                  />
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      </div>
    </section>
  );
}

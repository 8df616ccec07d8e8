import { diffArrays } from "diff";
import type { ComponentChildren, JSX } from "preact";

/** Matches a token of any notation, with its leading whitespace. */
const TOKEN_PATTERN = /\s*(?:[()[\]{},;]|[^\s()[\]{},;]+)/g;

type StringPair = [first: string, second: string];

/** Renders `forms[side]`, with the tokens that the other form lacks wrapped in `Mark`. */
export function highlightDiff(
  forms: StringPair,
  side: number,
  Mark: "ins" | "del" | "mark",
): ComponentChildren {
  if (!forms[1 - side]) return forms[side];
  const tokens = forms.map((form) => [...(form.match(TOKEN_PATTERN) ?? [])]);
  const [first, second] = tokens.map((formTokens) => formTokens.map((token) => token.trim()));
  return diffArrays(first, second)
    .filter(({ added, removed }) => !(side === 0 ? added : removed))
    .map(({ count, added, removed }) => {
      const text = tokens[side].splice(0, count).join("");
      const words = text.trimStart();
      return added || removed ? [text.slice(0, -words.length), <Mark>{words}</Mark>] : text;
    });
}

interface FormDiffProps {
  forms: StringPair;
  labels: StringPair;
  /** The form whose differences are marked as insertions. */
  preferredIndex: 0 | 1;
  /** Shown instead of an empty form. */
  emptyMessage: string;
}

/** Two forms with a token-level diff. */
export function FormDiff(props: FormDiffProps): JSX.Element {
  const { forms, labels, preferredIndex, emptyMessage } = props;
  return (
    <dl class="forms">
      {forms.map((form, side) => (
        <>
          <dt>{labels[side]}</dt>
          <dd>
            {form ? (
              <code>{highlightDiff(forms, side, side === preferredIndex ? "ins" : "del")}</code>
            ) : (
              <i class="quiet">{emptyMessage}</i>
            )}
          </dd>
        </>
      ))}
    </dl>
  );
}

import type { JSX } from "preact";
import { useMemo, useState } from "preact/hooks";
import { encode } from "uqr";
import { useMutation } from "../../data/api-client.js";
import { Notice } from "../../components/page-elements.js";

export function JoinLinkCard({ link }: { link: string }): JSX.Element {
  const { mutate, error } = useMutation();
  const [copied, setCopied] = useState<string>();
  const copy = (): Promise<void> =>
    mutate(() => navigator.clipboard.writeText(link).then(() => setCopied(link)));
  return (
    <section class="card invitation">
      <QrCode text={link} />
      <div class="stack">
        <h2>Add a worker</h2>
        <p class="note">
          Open the join link in a browser, or give it to <code>setnet worker</code>.{" "}
          {link.startsWith("http:") ? (
            <>
              Other devices need a coordinator with <code>--host 0.0.0.0</code>.
            </>
          ) : (
            "A self-signed certificate shows a warning first."
          )}
        </p>
        <input type="text" readOnly aria-label="Join link" value={link} />
        <div class="row">
          <button onClick={copy}>{copied === link ? "Copied" : "Copy the link"}</button>
          <a class="button" href={link} target="_blank" rel="noreferrer">
            Join in a new tab
          </a>
        </div>
        <Notice severity="error">{error}</Notice>
      </div>
    </section>
  );
}

/** Black on white in both themes, because some scanners cannot read inverted codes. */
function QrCode({ text }: { text: string }): JSX.Element {
  const { size, path } = useMemo(() => {
    const { size, data } = encode(text, { ecc: "L", border: 3 });
    const squares = data.flatMap((row, y) => row.map((on, x) => (on ? `M${x} ${y}h1v1h-1z` : "")));
    return { size, path: squares.join("") };
  }, [text]);
  return (
    <svg viewBox={`0 0 ${size} ${size}`} role="img" aria-label="QR code of the join link">
      <rect width={size} height={size} rx="2" fill="#fff" />
      <path d={path} fill="#000" shape-rendering="crispEdges" />
    </svg>
  );
}

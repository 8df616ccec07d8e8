/** Small presentational components that all views share. */
import type { ComponentChildren, JSX } from "preact";
import { useEffect } from "preact/hooks";
import { quoteShellArgument } from "../../common/shell-quote.js";

/** A copyable command. Each of `words` is shell-quoted. */
export function ShellCommand({ words }: { words: string[] }): JSX.Element {
  return <code class="command">{words.map(quoteShellArgument).join(" ")}</code>;
}

/** The view's heading. It also sets `document.title`. */
export function PageHeading({ text, hidden }: { text: string; hidden?: boolean }): JSX.Element {
  useEffect(() => void (document.title = `${text} · setnet`), [text]);
  return <h1 class={hidden ? "unseen" : undefined}>{text}</h1>;
}

interface NoticeProps {
  severity: "warning" | "error";
  title?: string;
  children?: ComponentChildren;
}

/** A warning or error alert. Renders nothing without `children`. */
export function Notice({ severity, title, children }: NoticeProps): JSX.Element | null {
  return children ? (
    <div class={`notice ${severity}`} role="alert">
      {title && <strong>{title}</strong>}
      <p>{children}</p>
    </div>
  ) : null;
}

/** Placeholder for a view that has no data yet. */
export function EmptyState({ title, children }: Omit<NoticeProps, "severity">): JSX.Element {
  return (
    <section class="card empty">
      <h2>{title}</h2>
      {children}
    </section>
  );
}

/** Labeled headline numbers. Entries with a falsy value are omitted. */
export function StatList(props: {
  stats: Record<string, string | false | undefined>;
}): JSX.Element {
  const stats = Object.entries(props.stats).filter(([, value]) => value);
  return (
    <dl class="figures">
      {stats.map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

interface ToggleGroupProps<Value> {
  label: string;
  options: { value: Value; text: string; count?: number }[];
  selected: Value;
  onSelect(value: Value): void;
}

/** A row of mutually exclusive toggle buttons. */
export function ToggleGroup<Value>(props: ToggleGroupProps<Value>): JSX.Element {
  return (
    <div class="choices" role="group" aria-label={props.label}>
      {props.options.map(({ value, text, count }) => (
        <button
          key={text}
          type="button"
          aria-pressed={value === props.selected}
          onClick={() => props.onSelect(value)}
        >
          {text}
          {count !== undefined && <b> {count}</b>}
        </button>
      ))}
    </div>
  );
}

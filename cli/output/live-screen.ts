/** Draws frames on stdout: redrawn in place on a terminal, and appended otherwise. */
import { createLogUpdate } from "log-update";
import { maxBy } from "../../common/collections.js";
import { sum } from "../../common/math.js";
import { canRedraw, printStdout, sanitizeTerminalText } from "./print.js";

export function createLiveScreen(): (sections: string[]) => void {
  const { stdout } = process;
  if (!canRedraw(stdout)) return (sections) => printStdout(`${sections.join("\n\n")}\n`);
  const draw = createLogUpdate(stdout, { showCursor: true });
  return (sections) => {
    const frame = fitToScreen(sections, (stdout.rows || 24) - 1, stdout.columns || 80);
    draw(sanitizeTerminalText(frame));
  };
}

/** Truncates the longest sections first, so that a long worker list does not hide the runs. */
export function fitToScreen(sections: string[], height: number, width: number): string {
  const blocks = sections.map((section) => {
    const lines = section.split("\n").flatMap((line) => wrapLine(line, width));
    return { lines, maxLines: lines.length };
  });
  let excess = sum(blocks.map(({ maxLines }) => maxLines + 1)) - 1 - height;
  while (excess-- > 0) {
    const longest = maxBy(blocks, ({ maxLines }) => maxLines)!;
    longest.maxLines = Math.max(1, longest.maxLines - 1);
  }
  return blocks
    .map(({ lines, maxLines }) =>
      lines.length > maxLines
        ? [...lines.slice(0, maxLines - 1), `… ${lines.length - maxLines + 1} more lines`]
        : lines,
    )
    .map((lines) => lines.join("\n"))
    .join("\n\n");
}

function wrapLine(line: string, width: number): string[] {
  return line.match(new RegExp(`.{1,${width}}`, "gu")) ?? [""];
}

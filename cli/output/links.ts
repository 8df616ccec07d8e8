import { renderUnicodeCompact } from "uqr";
import { quoteShellArgument } from "../../common/shell-quote.js";
import { type LinkFlag, shouldPrintLink } from "./token-redaction.js";

/** The link holds the admin token, so it is printed only to a terminal, never to a log. */
export function formatDashboardLink(link: string, directory: string, flags: LinkFlag): string {
  return process.stderr.isTTY && shouldPrintLink(process.stderr, flags)
    ? `Dashboard (admin link, do not share): ${link}`
    : `\`setnet dashboard --out ${quoteShellArgument(directory)}\` prints the dashboard's link.`;
}

/** Replaces the join instructions where the token must not be printed. */
export function formatLinkHint(outputDirectory: string): string {
  return `\`setnet status --out ${quoteShellArgument(outputDirectory)} --link\` shows the join link.`;
}

/** The join link, its QR code and a usage hint. */
export function formatJoinInstructions(link: string): string {
  const hint = link.startsWith("http:")
    ? "Open it in a browser on this machine to add a worker. Other devices need --host 0.0.0.0."
    : "Open it in any browser to add a worker. A self-signed certificate shows a warning first.";
  return `Join link: ${link}\n${renderUnicodeCompact(link, { ecc: "L", border: 2 })}\n${hint}`;
}

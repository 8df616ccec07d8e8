/** Results go to stdout, and everything else to stderr. */
import { stringifyJsonSafely } from "../../common/escape.js";

/** The user stopped training. Its message is printed without "error:", and the exit code is 1. */
export class InterruptedError extends Error {}

/** Replaces control characters, so that text from files or peers cannot inject escape sequences. */
export function sanitizeTerminalText(text: string): string {
  return text.replace(/(?![\n\t])\p{Cc}/gu, "\uFFFD");
}

export function printStdout(text: string): void {
  process.stdout.write(`${sanitizeTerminalText(text)}\n`);
}

export function printJson(value: unknown): void {
  process.stdout.write(`${stringifyJsonSafely(value, 2)}\n`);
}

export function printStderr(text: string): void {
  process.stderr.write(`${sanitizeTerminalText(text)}\n`);
}

export function canRedraw(stream: NodeJS.WriteStream): boolean {
  return stream.isTTY && process.env.TERM !== "dumb";
}

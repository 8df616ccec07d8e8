/** The stderr logger of long-running commands, as text or JSON lines. */
import type { Logger as PinoLogger } from "pino";
import { escapeJsonControls } from "../../common/escape.js";
import type { LogFields, Logger } from "../../common/logger.js";
import { printStderr } from "./print.js";
import { redactTokens } from "./token-redaction.js";

let jsonLogger: PinoLogger | undefined;

const createLogWriter =
  (level: keyof Logger, prefix: string) =>
  (message: string, fields: LogFields = {}): void => {
    if (jsonLogger) jsonLogger[level](fields, message);
    else printStderr(`${new Date().toISOString()} ${prefix}${message}`);
  };

export const log: Logger = {
  info: createLogWriter("info", ""),
  warn: createLogWriter("warn", "warning: "),
  error: createLogWriter("error", "error: "),
};

export const isJsonLog = (): boolean => jsonLogger !== undefined;

export async function enableJsonLogging(command: string): Promise<void> {
  const { pino } = await import("pino");
  const options = {
    name: `setnet ${command}`,
    timestamp: pino.stdTimeFunctions.isoTime,
    formatters: { level: (level: string) => ({ level }) },
  };
  jsonLogger = pino(options, { write: (line) => process.stderr.write(escapeJsonControls(line)) });
}

/** Reports the error that ends a command. */
export function logFatalError(message: string): void {
  const redacted = redactTokens(message);
  if (jsonLogger) jsonLogger.fatal(redacted);
  else printStderr(`error: ${redacted}`);
}

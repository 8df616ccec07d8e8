import { existsSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { isNode, Lexer, LineCounter, parseDocument, Parser } from "yaml";
import { readTextFile } from "../../datasets/formats/text-file.js";
import { slugifyFileName } from "../../datasets/custom/read-files.js";
import { InputError } from "../../common/errors.js";
import { formatDidYouMean } from "../../common/did-you-mean.js";
import { resolveFilePaths } from "./custom-data-config.js";
import { PRESETS } from "./presets.js";
import { validateSweepConfig, truncateInput, type SweepConfig } from "./schema.js";

const MAX_YAML_DEPTH = 32;

/** `source` is a preset, or the path of a YAML or JSON file. */
export async function readSweepConfig(source: string): Promise<SweepConfig> {
  const preset = PRESETS.get(source);
  if (preset) return { name: source, ...preset };
  if (!existsSync(source)) {
    const presets = [...PRESETS.keys()];
    throw new InputError(
      `"${source}" is neither a file nor a preset.${formatDidYouMean(source, presets)} The presets are ${presets.join(", ")}.`,
    );
  }
  const config = parseSweepConfig(await readTextFile(source), source);
  const directory = dirname(source);
  const codes = config.codes && resolve(directory, config.codes);
  return {
    name: slugifyFileName(source),
    ...config,
    ...resolveFilePaths(directory, config),
    codes,
  };
}

/** `parseDocument` is recursive, and a stack overflow in it can abort the process. */
function validateYamlDepth(text: string, file: string): void {
  const parser = new Parser();
  for (const lexeme of new Lexer().lex(text)) {
    Array.from(parser.next(lexeme));
    if (parser.stack.length > MAX_YAML_DEPTH) {
      throw new InputError(`${file}: it is nested more than ${MAX_YAML_DEPTH} deep.`);
    }
  }
}

/** Parses YAML or its subset JSON. `file` is used only in error messages. */
export function parseSweepConfig(text: string, file: string): SweepConfig {
  validateYamlDepth(text, file);
  const lineCounter = new LineCounter();
  const formatLine = (offset: number): string =>
    `${file}, line ${lineCounter.linePos(offset).line}`;
  const document = parseDocument(text, { lineCounter, prettyErrors: false });
  const [error] = document.errors;
  if (error) throw new InputError(`${formatLine(error.pos[0])}: ${truncateInput(error.message)}.`);

  const formatLocation = (path: PropertyKey[]): string => {
    if (path.length === 0) return file;
    const node = document.getIn(path, true);
    if (!isNode(node) || !node.range) return formatLocation(path.slice(0, -1));
    const key = path.findLast((step) => typeof step === "string");
    return `${formatLine(node.range[0])}, ${truncateInput(String(key))}`;
  };
  let value: unknown;
  try {
    value = document.toJS();
  } catch (aliasError) {
    throw new InputError(`${file}: ${truncateInput((aliasError as Error).message)}.`);
  }
  return validateSweepConfig(value, formatLocation);
}

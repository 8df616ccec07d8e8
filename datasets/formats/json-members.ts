/** Splits a JSON object or array into its direct members, as source text. */
import { printParseErrorCode, visit as walk } from "jsonc-parser";
import { MAX_FORM_DEPTH } from "../../parser/tokens.js";
import { createLineError } from "./table.js";

/** Allows for the arrays and records that enclose a form. */
const MAX_DEPTH = MAX_FORM_DEPTH + 3;
const JSON_TOKEN_PATTERN = /"[^"\\]*(?:\\.[^"\\]*)*"|[^\s"[\]{},:]+|\S/g;

/**
 * Returns the members of a valid object or array as compact JSON; an object's keys and values
 * alternate. A `JSON.parse` round trip would round long numbers and reorder integer keys.
 */
export function splitJsonMembers(json: string): string[] {
  const members = [""];
  let depth = 0;
  for (const token of json.match(JSON_TOKEN_PATTERN)!.slice(1, -1)) {
    depth += Number("[{".includes(token)) - Number("]}".includes(token));
    if (depth === 0 && ",:".includes(token)) members.push("");
    else
      members[members.length - 1] += token[0] === '"' ? JSON.stringify(JSON.parse(token)) : token;
  }
  return members[0] ? members : [];
}

export function jsonToCellText(member: string): string {
  return member[0] === '"' ? JSON.parse(member) : member === "null" ? "" : member;
}

export interface JsonFragment {
  json: string;
  line: number;
  /** Its key, if the parent is an object. */
  key?: string;
}

/** Visits the direct members of an object or array, one at a time. */
export function walkMembers(
  { json, line: firstLine }: JsonFragment,
  file: string,
  visit: (member: JsonFragment) => void,
): void {
  let depth = 0;
  let start = { offset: 0, line: 0 };
  let key: string | undefined;
  const begin = (offset: number, _length: number, line: number): void => {
    if (++depth === 2) start = { offset, line };
    if (depth <= MAX_DEPTH) return;
    const cause = `it nests deeper than the limit of ${MAX_FORM_DEPTH}`;
    throw createLineError(file, firstLine + line, cause);
  };
  const end = (offset: number, length: number): void => {
    if (depth-- !== 2) return;
    visit({ json: json.slice(start.offset, offset + length), line: firstLine + start.line, key });
  };
  walk(
    json,
    {
      onObjectBegin: begin,
      onArrayBegin: begin,
      onObjectEnd: end,
      onArrayEnd: end,
      onObjectProperty: (name) => void (depth === 1 && (key = name)),
      onLiteralValue(_value, offset, length, line) {
        begin(offset, length, line);
        end(offset, length);
      },
      onError(code, _offset, _length, line, column) {
        const cause = printParseErrorCode(code)
          .replace(/\B[A-Z]/g, " $&")
          .toLowerCase();
        const message = `it is not valid JSON at column ${column + 1}: ${cause}`;
        throw createLineError(file, firstLine + line, message);
      },
    },
    { disallowComments: true },
  );
}

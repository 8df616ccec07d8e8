/** A compact form as a tree of spans, so that editing a subtree is a splice of its symbols. */
import type { Range } from "../../common/range.js";
import type { Tokens } from "../tokens.js";
import { CLOSE_BRACKET, getSymbolName, isOpeningSymbol } from "./compact-form.js";

export interface FormNode extends Range {
  name: string;
  /** Undefined for a leaf. */
  children?: FormNode[];
}

export type FormBranch = FormNode & { children: FormNode[] };

/** The name of the branch that holds a form's top-level items. */
export const ROOT_NAME = "<the form>";

/** Every branch in pre-order, starting with the root. */
export function listBranches(symbols: Tokens): FormBranch[] {
  const branches: FormBranch[] = [{ name: ROOT_NAME, start: 0, end: symbols.length, children: [] }];
  const stack = [...branches];
  symbols.forEach((symbol, index) => {
    const parent = stack[stack.length - 1];
    if (symbol === CLOSE_BRACKET) {
      if (stack.length > 1) stack.pop()!.end = index + 1;
    } else if (isOpeningSymbol(symbol)) {
      const name = getSymbolName(symbol);
      const branch = { name, start: index, end: symbols.length, children: [] };
      for (const list of [parent.children, branches, stack]) list.push(branch);
    } else parent.children.push({ name: getSymbolName(symbol), start: index, end: index + 1 });
  });
  return branches;
}

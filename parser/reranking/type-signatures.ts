/** Infers the argument types of a form's binary relations, such as river and state. */
import {
  getSymbolName,
  isNumberedVariable,
  resolveVariableSymbols,
} from "../notation/compact-form.js";
import { type FormNode, listBranches } from "../notation/form-tree.js";
import { getTypeOrName } from "../notation/symbol-types.js";
import type { Tokens } from "../tokens.js";

/** A variable's type is the first unary predicate that is applied to it. */
export function computeTypeSignatures(
  symbols: Tokens,
  branches = listBranches(symbols),
): { name: string; signature: string }[] {
  const numbered = resolveVariableSymbols(symbols);
  const getName = (node: FormNode): string =>
    node === branches[0] ? node.name : getSymbolName(numbered[node.start]);
  const typeByVariable = new Map<string, string>();
  for (const branch of branches.toReversed()) {
    if (branch.children.length === 1)
      typeByVariable.set(getName(branch.children[0]), getName(branch));
  }
  const getType = (node: FormNode): string => {
    const [name, { children }] = [getName(node), node];
    if (!children)
      return isNumberedVariable(name) ? (typeByVariable.get(name) ?? "any") : getTypeOrName(name);
    const isBinder =
      children.length > 1 && isNumberedVariable(getName(children[0])) && children.at(-1)!.children;
    return isBinder ? getType(children[0]) : name;
  };
  return branches
    .filter(({ children }) => children.length === 2)
    .map((branch) => {
      const name = getName(branch);
      return { name, signature: [name, ...branch.children.map(getType)].join(" ") };
    });
}

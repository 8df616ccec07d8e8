/** The arities, edges and type signatures of the labeled forms. Every schema key is stored. */
import { z } from "zod";
import { sortUnique } from "../../common/collections.js";
import { hashKey } from "../../common/random.js";
import {
  getSymbolName,
  isOperator,
  isVariableSymbol,
  renameSymbol,
} from "../notation/compact-form.js";
import { type FormBranch, listBranches, ROOT_NAME } from "../notation/form-tree.js";
import { getTypeOrName } from "../notation/symbol-types.js";
import { type Tokens, isPlaceholder } from "../tokens.js";
import { computeTypeSignatures } from "./type-signatures.js";

export const grammarSchema = z.object({
  /** Variadic heads. */
  lists: z.array(z.string()),
  /** Heads whose children are a token sequence, as in SQL, and not a set of conjuncts. */
  sequences: z.array(z.string()),
  arities: z.array(z.tuple([z.string(), z.array(z.int())])),
  /** Each is a parent, an argument position and the child's type. */
  edges: z.array(z.string()),
  /** Each is a relation and its argument types. */
  signatures: z.array(z.string()),
  /** Hashes of the form skeletons, which keep only the names' types. */
  outlines: z.array(z.int()),
});

type GrammarConfig = z.infer<typeof grammarSchema>;

/** A head is a sequence if this fraction of its uses repeat an item or are a flat root. */
const MIN_SEQUENCE_RATE = 0.2;
const MIN_SEQUENCE_TOKENS = 4;

function listEdges(parent: FormBranch, lists: Tokens): string[] {
  return parent.children.map(({ name }, position) => {
    const type = isVariableSymbol(name) ? "a variable" : getTypeOrName(name);
    return `${parent.name} ${lists.includes(parent.name) ? 0 : position} ${type}`;
  });
}

function hashFormSkeleton(symbols: Tokens): number {
  const abstractName = (name: string): string => (isPlaceholder(name) ? "" : getTypeOrName(name));
  return hashKey(
    ...symbols.map((symbol) => renameSymbol(symbol, abstractName(getSymbolName(symbol)))),
  );
}

function countRepeatedOperands(
  { children }: FormBranch,
  symbols: Tokens,
): { operands: number; repeats: number } {
  const operands = children.filter((child) => child.children || !isOperator(child.name));
  const serialized = operands.map(({ start, end }) => symbols.slice(start, end).join("\n"));
  return { operands: operands.length, repeats: serialized.length - new Set(serialized).size };
}

function findSequenceHeads(forms: readonly Tokens[]): string[] {
  const isSequenceUse = (branch: FormBranch, form: Tokens): boolean =>
    countRepeatedOperands(branch, form).repeats > 0 ||
    (branch.name === ROOT_NAME &&
      branch.children.filter(({ name, children }) => !children && !isOperator(name)).length >=
        MIN_SEQUENCE_TOKENS);
  const uses = forms.flatMap((form) =>
    listBranches(form).map((branch) => ({
      name: branch.name,
      isSequenceUse: isSequenceUse(branch, form),
    })),
  );
  return [...Map.groupBy(uses, (use) => use.name)]
    .filter(
      ([, headUses]) =>
        headUses.filter((use) => use.isSequenceUse).length >
        Math.max(2, MIN_SEQUENCE_RATE * headUses.length),
    )
    .map(([name]) => name);
}

export function learnGrammar(
  allForms: readonly Tokens[],
  unorderedOperators: Tokens,
): GrammarConfig {
  const forms = [...new Map(allForms.map((form) => [form.join(), form])).values()];
  const lists = [...unorderedOperators, "(", ROOT_NAME];
  const branches = forms.flatMap(listBranches);
  return {
    lists,
    sequences: findSequenceHeads(allForms),
    arities: [...Map.groupBy(branches, (branch) => branch.name)].map(([name, group]) => [
      name,
      [...new Set(group.map((branch) => branch.children.length))].sort(),
    ]),
    edges: sortUnique(branches.flatMap((branch) => listEdges(branch, lists))),
    signatures: sortUnique(
      forms.flatMap((form) => computeTypeSignatures(form)).map(({ signature }) => signature),
    ),
    outlines: [...new Set(forms.map(hashFormSkeleton))],
  };
}

export class Grammar {
  private readonly arities: Map<string, number[]>;
  private readonly edges: Set<string>;
  private readonly signatures: Set<string>;
  private readonly outlines: Set<number>;

  constructor(readonly config: GrammarConfig) {
    this.arities = new Map(config.arities);
    this.edges = new Set(config.edges);
    this.signatures = new Set(config.signatures);
    this.outlines = new Set(config.outlines);
  }

  isList(name: string): boolean {
    return this.config.lists.includes(name);
  }

  isSequence(name: string): boolean {
    return this.config.sequences.includes(name);
  }

  /** Whether `a` can take the arguments of `b`, according to the labeled forms. */
  haveSameArity(a: string, b: string): boolean {
    const [first, second] = [this.arities.get(a), this.arities.get(b)];
    return !this.isList(a) && !this.isList(b) && (!first || !second || `${first}` === `${second}`);
  }

  /** Counts repeated arguments, and heads with an unseen arity. */
  countViolations(symbols: Tokens, branches = listBranches(symbols)): number {
    let violationCount = 0;
    for (const branch of branches) {
      const { name, children } = branch;
      const { operands, repeats } = countRepeatedOperands(branch, symbols);
      if (!this.isSequence(name)) violationCount += repeats;
      const arities = this.arities.get(name);
      const hasValidArity =
        this.isList(name) || !arities ? operands > 0 : arities.includes(children.length);
      if (!hasValidArity) violationCount++;
    }
    return violationCount;
  }

  /** Counts structures that no labeled form has, under known heads. Keys index stored weights. */
  countUnseenStructures(
    symbols: Tokens,
    branches: FormBranch[],
  ): { edges: number; signatures: number; outline: number } {
    const isKnown = ({ name }: { name: string }): boolean => this.arities.has(name);
    const edges = branches
      .filter(isKnown)
      .flatMap((branch) => listEdges(branch, this.config.lists));
    const relations = computeTypeSignatures(symbols, branches).filter(
      (relation) => isKnown(relation) && !this.isList(relation.name),
    );
    return {
      edges: edges.filter((edge) => !this.edges.has(edge)).length,
      signatures: relations.filter(({ signature }) => !this.signatures.has(signature)).length,
      outline: Number(!this.outlines.has(hashFormSkeleton(symbols))),
    };
  }
}

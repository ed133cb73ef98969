/** Refuses `lookup` wherever it could run outside an answer. */

import ts from "./typescript.js";
import { nodesOf, symbolOf } from "./event_flow.ts";
import { at, type Problem } from "./problem.ts";

const ONLY_IN_ANSWER = "Only `answer` can use `lookup`. A view must depend on its events alone.";

/** Finds uses of `lookup` in the `entries` functions, and in every function that they reach. */
export function lookupProblems(
  checker: ts.TypeChecker,
  file: ts.SourceFile,
  ...entries: string[]
): Problem[] {
  const lookup = checker.resolveName("lookup", undefined, ts.SymbolFlags.Function, false);
  if (lookup === undefined) return [];
  const functions = file.statements.filter(ts.isFunctionDeclaration);
  const names = nodesOf(file).filter(ts.isIdentifier);
  const reached = new Set(functions.filter(({ name }) => entries.includes(name?.text ?? "")));
  const problems = [];
  for (const { pos, end } of reached) {
    for (const name of names.filter((name) => pos <= name.pos && name.end <= end)) {
      const declarations = symbolOf(checker, name)?.declarations ?? [];
      if (declarations.includes(lookup.valueDeclaration!)) problems.push(at(name, ONLY_IN_ANSWER));
      for (const other of functions) if (declarations.includes(other)) reached.add(other);
    }
  }
  return problems;
}

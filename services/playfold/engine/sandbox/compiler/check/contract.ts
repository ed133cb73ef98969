/** Whether a module exports what the sandbox will call. */

import ts from "./typescript.js";
import { globalType } from "./library.ts";
import { at, type Problem } from "./problem.ts";

const SIGNATURES: Record<string, (key: string) => string> = {
  fold: (key) => `export function fold(view: View, event: Event${key}): View`,
  answer: (key) => `export function answer(view: View, input: Input${key}): Output`,
  migrate: (key) => `export function migrate(old: Json${key}): View`,
};

export function* contractProblems(
  checker: ts.TypeChecker,
  file: ts.SourceFile,
  keyed: boolean,
): Iterable<Problem> {
  const contract = globalType(checker, keyed ? "KeyedRecallModule" : "RecallModule");
  for (const member of contract.getProperties()) {
    const signature = SIGNATURES[member.name](keyed ? ", key: string" : "");
    const declaration = file.statements
      .filter(ts.isFunctionDeclaration)
      .find(({ name }) => name?.text === member.name);
    if (declaration === undefined) {
      if (member.flags & ts.SymbolFlags.Optional) continue;
      yield { offset: 0, message: `The module needs \`${signature}\`.` };
      continue;
    }
    const name = declaration.name!, actual = checker.getTypeAtLocation(name);
    if (!checker.isTypeAssignableTo(actual, checker.getTypeOfSymbol(member))) {
      const written = checker.typeToString(actual);
      const keyAt = member.name === "migrate" ? 1 : 2;
      const wantsKey = !keyed && declaration.parameters.length === keyAt + 1;
      yield at(
        name,
        `\`${member.name}\` must fit \`${signature}\`, but it is \`${written}\`.` +
          (wantsKey ? " Only a keyed view passes a key." : ""),
      );
    }
  }
}

/** The code that a function can run, without its types, comments and layout. */

import ts from "./check/typescript.js";
import { OPTIONS, type Source } from "./compile.ts";

/** The tokens of `entry`, and of every other top-level function that it mentions. */
export function outline({ text, entry }: Source): string[] {
  const code = ts.transpileModule(text, { compilerOptions: { ...OPTIONS, sourceMap: false } });
  const file = ts.createSourceFile("module.js", code.outputText, ts.ScriptTarget.ESNext, true);
  const functions = file.statements.filter(ts.isFunctionDeclaration);
  const reached = new Set([entry]), tokens = [];
  for (const name of reached) {
    const pending: ts.Node[] = functions.filter((one) => one.name?.text === name);
    for (let node; (node = pending.pop()) !== undefined;) {
      if (ts.isIdentifier(node) && !namesMember(node)) reached.add(node.text);
      if (ts.isStringLiteral(node)) tokens.push(JSON.stringify(node.text));
      else if (ts.isToken(node)) tokens.push(node.getText());
      else for (const child of node.getChildren().toReversed()) pending.push(child);
    }
  }
  return tokens;
}

function namesMember(name: ts.Identifier): boolean {
  const { parent } = name;
  const hasMember = ts.isPropertyAccessExpression(parent) || ts.isPropertyAssignment(parent);
  return hasMember && parent.name === name;
}

/** Refuses code by its syntax alone, so that neither `any` nor `@ts-ignore` can hide it. */

import ts from "./typescript.js";
import { at, type Problem } from "./problem.ts";
import { RECALL_FUNCTION, type Wording } from "./wording.ts";

const Kind = ts.SyntaxKind;

const NO_ACCESSORS = "Getters and setters are not allowed. Use a property or a method.";

const IMPORTS = [Kind.ImportDeclaration, Kind.ImportEqualsDeclaration, Kind.ImportType];
const ASYNC = [Kind.AsyncKeyword, Kind.AwaitKeyword, Kind.AwaitExpression];
const REFUSED: Partial<Record<ts.SyntaxKind, string>> = {
  [Kind.GetAccessor]: NO_ACCESSORS,
  [Kind.SetAccessor]: NO_ACCESSORS,
  [Kind.AccessorKeyword]: NO_ACCESSORS,
  [Kind.DeclareKeyword]: "`declare` is not allowed: it would name something the sandbox lacks.",
  [Kind.EnumDeclaration]: "`enum` is not allowed. Use a union, such as `'low' | 'high'`.",
  [Kind.ModuleDeclaration]: "`namespace` is not allowed. Put its types at the top level.",
  [Kind.Decorator]: "Decorators are not allowed.",
};

export function syntaxProblems(file: ts.SourceFile, wording: Wording): Problem[] {
  const problems = [file.referencedFiles, file.typeReferenceDirectives, file.libReferenceDirectives]
    .flat()
    .map(({ pos }) => ({ offset: pos, message: wording.noImports }));
  // A loop, since the compiler accepts trees too deep to recurse over, such as a long sum.
  const pending: ts.Node[] = [file];
  for (const node of pending) {
    const message = refusal(node, wording);
    if (message !== undefined) problems.push(at(node, message));
    else ts.forEachChild(node, (child) => void pending.push(child));
  }
  return problems;
}

function isImport(node: ts.Node): boolean {
  if (ts.isExportDeclaration(node)) return node.moduleSpecifier !== undefined;
  const kind = ts.isMetaProperty(node) ? node.keywordToken : node.kind;
  return kind === Kind.ImportKeyword || IMPORTS.includes(kind);
}

function refusal(node: ts.Node, wording: Wording): string | undefined {
  if (isImport(node)) return wording.noImports;
  if (ASYNC.includes(node.kind)) return wording.noAsync;
  if (ts.isVariableDeclarationList(node) && node.flags & ts.NodeFlags.Using) {
    return "`using` is newer than the sandbox's ES2023. Use `try` and `finally`.";
  }
  if (isGlobalThis(node)) return "The sandbox has no `globalThis`.";
  return REFUSED[node.kind];
}

/** The compiler knows this one name without any library. */
function isGlobalThis(node: ts.Node): boolean {
  if (!ts.isIdentifier(node) || node.text !== "globalThis") return false;
  const namesMember = (node.parent as ts.NamedDeclaration).name === node;
  return !namesMember || ts.isShorthandPropertyAssignment(node.parent);
}

export function* topLevelProblems(file: ts.SourceFile): Iterable<Problem> {
  for (const statement of file.statements) {
    if (ts.isFunctionDeclaration(statement)) {
      const flags = ts.getCombinedModifierFlags(statement);
      if (flags & ts.ModifierFlags.Default) {
        yield at(statement, "Export a function by its name, without `default`.");
      } else if (!(flags & ts.ModifierFlags.Export)) {
        yield at(statement, "A function at the top level must be exported. Add `export`.");
      }
    } else if (!leavesNothing(statement) && refusal(statement, RECALL_FUNCTION) === undefined) {
      yield at(
        statement,
        "The top level holds only types and `export function`, so that nothing outlives a call. " +
          "Move this into a function.",
      );
    }
  }
}

function leavesNothing(statement: ts.Statement): boolean {
  return ts.isTypeAliasDeclaration(statement) || ts.isInterfaceDeclaration(statement) ||
    ts.isEmptyStatement(statement);
}

/** Text such as `1), (2` parses once it is wrapped in a function, yet is no expression. */
export function expressionProblems(file: ts.SourceFile, noun: string): Problem[] {
  const [wrapper, ...after] = file.statements as ts.NodeArray<ts.FunctionDeclaration>;
  const [returned, ...more] = wrapper.body!.statements as ts.NodeArray<ts.ReturnStatement>;
  const isOne = after.length + more.length === 0 &&
    ts.isParenthesizedExpression(returned.expression!);
  return isOne ? [] : [{ offset: 0, message: `${noun} must be a single expression.` }];
}

/** Checks a module's top level, and runs the instrumenting passes over its functions. */

import ts from "./check/typescript.js";
import { type Emitter, Refusal } from "./emitter.ts";
import { routeLookups } from "./own_keys.ts";
import { meter } from "./metering.ts";
import { routeSpread } from "./spreads.ts";
import { routeWrites } from "./writes.ts";

const { factory, SyntaxKind: Kind } = ts;

/** Syntax whose code would escape the step meter or the write barrier. */
const REFUSED: Partial<Record<ts.SyntaxKind, string>> = {
  [Kind.GetAccessor]: "Getters",
  [Kind.SetAccessor]: "Setters",
  [Kind.AsyncKeyword]: "Async functions",
  [Kind.ImportKeyword]: "Imports",
  [Kind.Decorator]: "Decorators",
};

/** Far below where the stack overflows, since that depth varies from one run to the next. */
const MAX_SYNTAX_DEPTH = 2_000;

const PASSES = [routeLookups, routeWrites, routeSpread, meter];

export interface Instrumented {
  file: ts.SourceFile;
  /** The line of each top-level function. */
  functions: Record<string, number>;
}

export function instrument(file: ts.SourceFile, emitter: Emitter): Instrumented {
  let depth = 0;
  // Children go first, so that no pass meets the code that it has added.
  const visit = (node: ts.Node): ts.Node => {
    const isUsing = ts.isVariableDeclarationList(node) && node.flags & ts.NodeFlags.Using;
    const refused = isUsing ? "`using` declarations" : REFUSED[node.kind];
    if (refused) throw new Refusal(`${refused} are not available`, emitter.lineOf(node));
    if (++depth > MAX_SYNTAX_DEPTH) throw new RangeError();
    const below = ts.visitEachChild(node, visit, emitter.context);
    depth--;
    return PASSES.reduce((result, pass) => pass(result, emitter), below);
  };

  const functions: Record<string, number> = Object.create(null);
  const statements = file.statements.filter((node) => !isInert(node)).map((node) => {
    if (!ts.isFunctionDeclaration(node) || node.name === undefined) {
      throw new Refusal("The top level may hold only types and functions", emitter.lineOf(node));
    }
    functions[node.name.text] = emitter.lineOf(node);
    return asConstant(visit(node) as ts.FunctionDeclaration);
  });
  return { file: factory.updateSourceFile(file, statements), functions };
}

/** An erased type, or the `"use strict"` or `export {}` that the compiler adds. */
function isInert(node: ts.Statement): boolean {
  return node.kind === Kind.NotEmittedStatement || ts.isEmptyStatement(node) ||
    ts.isExpressionStatement(node) && ts.isStringLiteral(node.expression) ||
    ts.isExportDeclaration(node) && node.moduleSpecifier === undefined;
}

/**
 * Turns a function declaration into a `const`. Otherwise a fold could assign to the function's
 * name, and so keep a value for the next fold.
 */
function asConstant(
  { name, asteriskToken, parameters, body }: ts.FunctionDeclaration,
): ts.Statement {
  const _ = undefined;
  const value = factory.createFunctionExpression(_, asteriskToken, _, _, parameters, _, body!);
  const declaration = factory.createVariableDeclaration(name!, _, _, value);
  const constant = factory.createVariableDeclarationList([declaration], ts.NodeFlags.Const);
  return factory.createVariableStatement(_, constant);
}

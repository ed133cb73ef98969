/**
 * Adds metering: a step for each call and loop iteration, and a depth for each active call.
 *
 * Where steps are counted is part of `semantics: 1`.
 */

import ts from "./check/typescript.js";
import type { Emitter } from "./emitter.ts";
import { isLookup } from "./own_keys.ts";

const { factory } = ts;

/** Rewrites one node, whose children have been rewritten already. */
export function meter(node: ts.Node, emitter: Emitter): ts.Node {
  if (ts.isFunctionLike(node) && "body" in node && node.body) return meterCalls(node, emitter);
  if (ts.isIterationStatement(node, false)) {
    const turn = block(emitter.statement("step", emitter.lineOf(node)), node.statement);
    return swap(node, node.statement, turn, emitter);
  }
  if (ts.isParameter(node) || ts.isPropertyDeclaration(node) || ts.isBindingElement(node)) {
    return meterInitializer(node, emitter);
  }
  if (ts.isTryStatement(node)) return watchErrors(node, emitter);
  if (ts.isThrowStatement(node)) {
    const noted = emitter.call("thrown", node.expression, emitter.lineOf(node));
    return factory.updateThrowStatement(node, noted);
  }
  if (ts.isBlock(node)) return factory.updateBlock(node, traced(node.statements, emitter));
  return node;
}

function meterCalls(node: ts.FunctionLikeDeclaration, emitter: Emitter): ts.Node {
  const line = emitter.lineOf(node);
  const body = ts.isBlock(node.body!) ? node.body : block(factory.createReturnStatement(node.body));
  // A generator's levels are counted by the runtime, each time that it is resumed.
  const metered = node.asteriskToken ? block(emitter.statement("step", line), body) : block(
    emitter.statement("enter", line),
    factory.createTryStatement(body, undefined, block(emitter.statement("leave"))),
  );
  return swap(node, node.body!, metered, emitter);
}

/** A default value or a field is computed before the body is entered, and can recurse from there. */
function meterInitializer(
  node: ts.ParameterDeclaration | ts.PropertyDeclaration | ts.BindingElement,
  emitter: Emitter,
): ts.Node {
  const { initializer } = node;
  if (initializer === undefined || !runsBeforeBody(node) || !makesCall(initializer)) return node;
  const later = factory.createArrowFunction(
    undefined,
    undefined,
    [],
    undefined,
    undefined,
    initializer,
  );
  return swap(node, initializer, emitter.call("nested", emitter.lineOf(node), later), emitter);
}

function runsBeforeBody(node: ts.Node): boolean {
  const original = ts.getOriginalNode(node);
  if (!ts.isBindingElement(original)) return true;
  return ts.isParameter(ts.walkUpBindingElementsAndPatterns(original));
}

function makesCall(node: ts.Node): boolean {
  if (ts.isFunctionLike(node) || ts.isClassLike(node)) return false;
  return ts.isCallLikeExpression(node) && !isLookup(node) ||
    ts.forEachChild(node, makesCall) === true;
}

/** Passes each error to the meter before a `catch` or a `finally` can swallow it. */
function watchErrors(node: ts.TryStatement, emitter: Emitter): ts.Node {
  const watched = (body: ts.Block) => {
    const rethrow = factory.createThrowStatement(emitter.call("caught", emitter.name("error")));
    const clause = factory.createCatchClause(emitter.name("error"), block(rethrow));
    return block(factory.createTryStatement(body, clause, undefined));
  };
  const { tryBlock, catchClause: clause, finallyBlock } = node;
  const handler = clause && finallyBlock
    ? factory.updateCatchClause(clause, clause.variableDeclaration, watched(clause.block))
    : clause;
  return factory.updateTryStatement(node, watched(tryBlock), handler, finallyBlock);
}

function traced(statements: readonly ts.Statement[], emitter: Emitter): ts.Statement[] {
  return statements.flatMap((statement) =>
    ts.getOriginalNode(statement).pos < 0
      ? [statement]
      : [emitter.statement("at", emitter.lineOf(statement)), statement]
  );
}

function block(...statements: ts.Statement[]): ts.Block {
  return factory.createBlock(statements, true);
}

function swap(node: ts.Node, child: ts.Node, replacement: ts.Node, emitter: Emitter): ts.Node {
  return ts.visitEachChild(node, (each) => each === child ? replacement : each, emitter.context);
}

/**
 * Routes every write that syntax can make through the barrier.
 *
 * `a.b` becomes `touch(a, "b").b`, and `a[k]` becomes `touch(a, key = k)[key]`. Both are still
 * references, so each operator and pattern keeps its own meaning and order of evaluation.
 * An operator that also reads `a[k]` goes through `update`, which hides what data only inherits.
 */

import { unchain } from "./chains.ts";
import ts from "./check/typescript.js";
import { bare, type Emitter, isMember } from "./emitter.ts";
import { assignmentPattern, asWritten } from "./own_keys.ts";

const { factory, SyntaxKind: Kind } = ts;

/** Rewrites one node, whose children have been rewritten already. */
export function routeWrites(node: ts.Node, emitter: Emitter): ts.Node {
  const route = (expression: ts.Expression) => target(expression, emitter);
  const update = (expression: ts.Expression) => target(expression, emitter, true);
  if (ts.isBinaryExpression(node)) {
    const { kind } = node.operatorToken;
    if (kind < Kind.FirstAssignment || kind > Kind.LastAssignment) return node;
    const left = kind === Kind.EqualsToken ? route(node.left) : update(node.left);
    return factory.updateBinaryExpression(node, left, node.operatorToken, node.right);
  }
  if (ts.isPostfixUnaryExpression(node)) {
    return factory.updatePostfixUnaryExpression(node, update(node.operand));
  }
  if (ts.isPrefixUnaryExpression(node)) {
    if (node.operator !== Kind.PlusPlusToken && node.operator !== Kind.MinusMinusToken) return node;
    return factory.updatePrefixUnaryExpression(node, update(node.operand));
  }
  if (ts.isDeleteExpression(node)) return deletion(bare(node.expression), emitter);
  if (ts.isForInStatement(node) && ts.isExpression(node.initializer)) {
    const { initializer, expression, statement } = node;
    return factory.updateForInStatement(node, route(initializer), expression, statement);
  }
  if (ts.isForOfStatement(node) && ts.isExpression(node.initializer)) {
    const { initializer, expression, statement } = node;
    return factory.updateForOfStatement(node, undefined, route(initializer), expression, statement);
  }
  if (ts.isHeritageClause(node)) {
    const [parent] = node.types;
    const watched = emitter.call("base", parent.expression);
    return factory.updateHeritageClause(node, [
      factory.updateExpressionWithTypeArguments(parent, watched, undefined),
    ]);
  }
  return node;
}

/** Rewrites the target of an assignment: a member, a variable, or a pattern of them. */
function target(expression: ts.Expression, emitter: Emitter, isRead = false): ts.Expression {
  const node = bare(expression);
  if (isMember(node)) return member(asWritten(node), emitter, isRead);
  if (!ts.isArrayLiteralExpression(node) && !ts.isObjectLiteralExpression(node)) return expression;
  // An element with a default has the form of an assignment, and was routed as one.
  const element = (child: ts.Node): ts.Node => {
    if (ts.isPropertyAssignment(child)) {
      return factory.updatePropertyAssignment(
        child,
        child.name,
        target(child.initializer, emitter),
      );
    }
    if (ts.isSpreadElement(child) || ts.isSpreadAssignment(child)) {
      return ts.visitEachChild(child, element, emitter.context);
    }
    return ts.isExpression(child) ? target(child, emitter) : child;
  };
  const pattern = ts.visitEachChild(node, element, emitter.context);
  return ts.isObjectLiteralExpression(pattern) ? assignmentPattern(pattern, emitter) : pattern;
}

function member(node: ts.AccessExpression, emitter: Emitter, isRead: boolean): ts.Expression {
  const isNamed = ts.isPropertyAccessExpression(node);
  if (isNamed && ts.isPrivateIdentifier(node.name)) return node;
  const key = isNamed ? factory.createStringLiteral(node.name.text) : node.argumentExpression;
  let routed;
  if (node.expression.kind === Kind.SuperKeyword) {
    // This writes to `this`, and `super` can't be passed to a function.
    const unseen = factory.createComma(emitter.call("loseTrack"), key);
    routed = factory.createElementAccessExpression(node.expression, unseen);
  } else if (isNamed) {
    const owner = emitter.call("touch", node.expression, key);
    routed = factory.createPropertyAccessExpression(owner, node.name);
  } else {
    const kept = factory.createAssignment(
      emitter.name("key"),
      isRead ? emitter.call("toKey", key) : key,
    );
    const owner = emitter.call(isRead ? "update" : "touch", node.expression, kept);
    routed = factory.createElementAccessExpression(owner, emitter.name("key"));
  }
  return ts.setTextRange(routed, node);
}

/** `delete a?.b.c` becomes `(held = a) == null ? true : delete touch(held.b, "c").c`. */
function deletion(operand: ts.Expression, emitter: Emitter): ts.Expression {
  if (!isMember(operand)) return factory.createDeleteExpression(operand);
  const remove = (whole: ts.Expression) => factory.createDeleteExpression(target(whole, emitter));
  return unchain(asWritten(operand), emitter, factory.createTrue(), remove);
}

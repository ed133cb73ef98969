/**
 * Rewrites `a[k]` and `k in a`, so that on JSON data they find only the data's own members.
 *
 * `a[k]` becomes `a[ownKey(a, k)]`. It is still a member access, so a call keeps its `this` and a
 * chain its `?.`. `runtime/own_keys.ts` holds the rule, and `writes.ts` applies it to `a[k] += 1`.
 */

import type { Hook } from "../runtime/program.ts";
import { unchain } from "./chains.ts";
import ts from "./check/typescript.js";
import { bare, type Emitter, isMember, QUESTION_DOT } from "./emitter.ts";

const { factory, SyntaxKind: Kind } = ts;

/** What each read was before it was rewritten. */
const written = new WeakMap<ts.Node, ts.AccessExpression>();
const addedCalls = new WeakSet<ts.Node>();

/** Rewrites one node, whose children have been rewritten already. */
export function routeLookups(node: ts.Node, emitter: Emitter): ts.Node {
  if (ts.isElementAccessExpression(node) && !ts.isNumericLiteral(node.argumentExpression)) {
    return withKey(node, emitter, "ownKey", node.argumentExpression);
  }
  if (ts.isCallExpression(node)) return methodCall(node, emitter);
  if (ts.isBinaryExpression(node) && node.operatorToken.kind === Kind.InKeyword) {
    if (ts.isPrivateIdentifier(node.left)) return node;
    return ts.setTextRange(call(emitter, "has", node.left, node.right), node);
  }
  if (ts.isObjectBindingPattern(node)) return bindingPattern(node, emitter);
  return node;
}

/** A member access before rewriting, for a parent node that calls or writes it. */
export function asWritten(member: ts.AccessExpression): ts.AccessExpression {
  return written.get(member) ?? member;
}

/** Whether this pass added the call, which the meter must then not take for the code's own. */
export function isLookup(node: ts.Node): boolean {
  return addedCalls.has(node);
}

function call(emitter: Emitter, hook: Hook, ...args: ts.Expression[]): ts.Expression {
  const added = emitter.call(hook, ...args);
  addedCalls.add(added);
  return added;
}

/** The member, with the key that the hook gives for its owner and `args`. */
function withKey(
  member: ts.AccessExpression,
  emitter: Emitter,
  hook: Hook,
  ...args: ts.Expression[]
): ts.Expression {
  let owner: ts.Expression = member.expression, { questionDotToken } = member;
  if (owner.kind === Kind.SuperKeyword) return member;
  const inChain = ts.isOptionalChain(member);
  let again = owner;
  if (!isPath(owner)) {
    if (inChain && !questionDotToken) {
      // Storing the owner in a temporary ends its optional chain, so start a new one.
      const required = (value: ts.Expression) => call(emitter, "required", value);
      owner = unchain(owner, emitter, factory.createVoidZero(), required);
      questionDotToken = QUESTION_DOT;
    }
    again = emitter.name("owner");
    owner = factory.createAssignment(again, owner);
  }
  const key = call(emitter, hook, again, ...args);
  const routed = inChain
    ? factory.createElementAccessChain(owner, questionDotToken, key)
    : factory.createElementAccessExpression(owner, key);
  written.set(routed, member);
  return ts.setTextRange(routed, member);
}

/** `a.b.c` can be evaluated twice, as the sandbox has no getters. Error messages then name it. */
function isPath(expression: ts.Expression): boolean {
  let node = bare(expression);
  while (ts.isPropertyAccessExpression(node)) node = bare(node.expression);
  return ts.isIdentifier(node) || node.kind === Kind.ThisKeyword;
}

function methodCall(node: ts.CallExpression, emitter: Emitter): ts.Node {
  const found = bare(node.expression);
  if (!isMember(found)) return node;
  const method = asWritten(found);
  const key = ts.isPropertyAccessExpression(method) ? method.name : method.argumentExpression;
  // `a["b"]()` names a method as plainly as `a.b()` does.
  const isNamed = ts.isPropertyAccessExpression(method) || ts.isStringLiteralLike(key);
  let callee: ts.Expression = method;
  if (!isNamed) callee = withKey(method, emitter, "methodKey", key);
  else if ("text" in key && key.text === "hasOwnProperty") {
    callee = withKey(method, emitter, "hasOwnKey");
  }
  if (callee === found) return node;
  return factory.updateCallExpression(node, callee, undefined, node.arguments);
}

/** `{ [k]: x }` becomes `{ [probe()]: {} = 0, [ownKey(probed(), k)]: x }`, which binds the same. */
function bindingPattern(pattern: ts.ObjectBindingPattern, emitter: Emitter): ts.Node {
  const elements = pattern.elements.flatMap((element) => {
    const { propertyName, name, initializer } = element;
    if (propertyName === undefined || !ts.isComputedPropertyName(propertyName)) return [element];
    const [probe, key] = patternKeys(propertyName, emitter);
    const nothing = factory.createObjectBindingPattern([]);
    return [
      factory.createBindingElement(undefined, probe, nothing, factory.createNumericLiteral(0)),
      factory.updateBindingElement(element, undefined, key, name, initializer),
    ];
  });
  return factory.updateObjectBindingPattern(pattern, elements);
}

/** The same as `bindingPattern`, for a pattern on the left of an assignment. */
export function assignmentPattern(
  pattern: ts.ObjectLiteralExpression,
  emitter: Emitter,
): ts.Expression {
  const properties = pattern.properties.flatMap((property) => {
    if (!ts.isPropertyAssignment(property) || !ts.isComputedPropertyName(property.name)) {
      return [property];
    }
    const [probe, key] = patternKeys(property.name, emitter);
    const nothing = factory.createObjectLiteralExpression();
    const unused = factory.createAssignment(nothing, factory.createNumericLiteral(0));
    return [
      factory.createPropertyAssignment(probe, unused),
      factory.updatePropertyAssignment(property, key, property.initializer),
    ];
  });
  return factory.updateObjectLiteralExpression(pattern, properties);
}

/**
 * A pattern can't refer to the value that it destructures, so it first reads a getter that records
 * that value. This returns the getter's key, and then the real key.
 */
function patternKeys(name: ts.ComputedPropertyName, emitter: Emitter): ts.ComputedPropertyName[] {
  const key = call(emitter, "ownKey", call(emitter, "probed"), name.expression);
  return [call(emitter, "probe"), key].map(factory.createComputedPropertyName);
}

/** Works out which expressions certainly hold the event, whatever types they were cast to. */

import ts from "./typescript.js";

// Left out of the compiler's declarations, but its version is pinned.
const { isAssignmentTarget } = ts as unknown as { isAssignmentTarget(node: ts.Node): boolean };

/**
 * Follows the event from the parameter that receives it, through variables and calls. A copy does
 * not count, nor does a name that may hold anything else too, so that no sound code is refused.
 */
export class EventFlow {
  /** Every node of the file. */
  readonly nodes: ts.Node[];
  private readonly identifiers: Map<string, ts.Identifier[]>;
  private readonly known = new Map<ts.Declaration, boolean>();

  constructor(
    private readonly checker: ts.TypeChecker,
    private readonly entry: ts.ParameterDeclaration,
  ) {
    this.nodes = nodesOf(entry.getSourceFile());
    this.identifiers = Map.groupBy(this.nodes.filter(ts.isIdentifier), ({ text }) => text);
  }

  isEvent(expression: ts.Expression | undefined): boolean {
    if (expression === undefined) return false;
    const node = withoutCasts(expression);
    const declaration = ts.isIdentifier(node) ? this.declarationOf(node) : undefined;
    return declaration !== undefined && this.receivesEvent(declaration);
  }

  /** Whether a variable or a parameter is only ever given the event. */
  receivesEvent(declaration: ts.Declaration): boolean {
    if (!this.known.has(declaration)) {
      this.known.set(declaration, false); // Ends a cycle, as in a function that calls itself.
      const reassigned = this.usesOf(declaration).some((use) => isAssignmentTarget(use));
      this.known.set(declaration, !reassigned && this.startsAsEvent(declaration));
    }
    return this.known.get(declaration)!;
  }

  private startsAsEvent(declaration: ts.Declaration): boolean {
    if (ts.isVariableDeclaration(declaration)) return this.isEvent(declaration.initializer);
    if (!ts.isParameter(declaration) || declaration.dotDotDotToken) return false;
    const owner = declaration.parent;
    const place = argumentsOf(owner).indexOf(declaration);
    const uses = this.usesOf(ts.isVariableDeclaration(owner.parent) ? owner.parent : owner);
    const passesEvent = (use: ts.Node) =>
      ts.isCallExpression(use.parent) && use.parent.expression === use &&
      this.isEvent(use.parent.arguments[place]);
    return (declaration === this.entry || uses.length > 0) && uses.every(passesEvent);
  }

  private usesOf(declaration: ts.Declaration): ts.Identifier[] {
    const name = ts.getNameOfDeclaration(declaration);
    if (name === undefined || !ts.isIdentifier(name)) return [];
    return this.identifiers.get(name.text)!
      .filter((use) => use !== name && this.declarationOf(use) === declaration);
  }

  private declarationOf(name: ts.Identifier): ts.Declaration | undefined {
    return symbolOf(this.checker, name)?.valueDeclaration;
  }
}

/** What a name refers to. In `{ name }`, that is the variable and not the property. */
export function symbolOf(checker: ts.TypeChecker, name: ts.Identifier): ts.Symbol | undefined {
  return ts.isShorthandPropertyAssignment(name.parent)
    ? checker.getShorthandAssignmentValueSymbol(name.parent)
    : checker.getSymbolAtLocation(name);
}

/** The parameters that take a call's arguments, which a declared `this` does not. */
export function argumentsOf(owner: ts.SignatureDeclaration): ts.ParameterDeclaration[] {
  return owner.parameters.filter(({ name }) => name.getText() !== "this");
}

export function nodesOf(file: ts.SourceFile): ts.Node[] {
  // A loop, since the compiler accepts trees too deep to recurse over, such as a long sum.
  const nodes: ts.Node[] = [file];
  for (const node of nodes) ts.forEachChild(node, (child) => void nodes.push(child));
  return nodes;
}

/** Whether the node is given a value by `=`, a pattern or a loop. `??=` and `+=` read it first. */
export function isAssignedTo(node: ts.Node): boolean {
  while (isCast(node.parent)) node = node.parent;
  const { parent } = node;
  const isRead = ts.isBinaryExpression(parent) &&
    parent.operatorToken.kind !== ts.SyntaxKind.EqualsToken;
  return !isRead && isAssignmentTarget(node);
}

function withoutCasts(node: ts.Expression): ts.Expression {
  while (isCast(node)) node = node.expression;
  return node;
}

function isCast(node: ts.Node) {
  return ts.isParenthesizedExpression(node) || ts.isAssertionExpression(node) ||
    ts.isSatisfiesExpression(node) || ts.isNonNullExpression(node);
}

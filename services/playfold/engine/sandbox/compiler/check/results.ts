/** Whether an expression gives what its place requires, such as a key or a rank. */

import ts from "./typescript.js";
import { globalType } from "./library.ts";
import { at, type Problem } from "./problem.ts";

const Kind = ts.SyntaxKind;

export type ResultKind = "key" | "keys" | "rank" | "condition" | "metric";

const RULES: Record<ResultKind, string> = {
  key: "is a string",
  keys: "is an array of strings",
  rank: "is a number or null",
  condition: "is true or false",
  metric: "is a number, a list of `{ labels, value }` or null",
};

// JSON has no functions, so a method that is called on untyped data is a built-in one.
const GIVES_ARRAY =
  /^(map|flat(Map)?|filter|split|sort|reverse|splice|to(Sorted|Reversed|Spliced))$/;
const GIVES_STRING =
  /^(join|trim.*|pad.*|replace.*|substring|to(LowerCase|UpperCase|String|Fixed))$/;
const KEEPS_TYPE = /^(slice|concat)$/;

/** `file` has one function, which returns the expression. */
export function resultProblems(
  checker: ts.TypeChecker,
  file: ts.SourceFile,
  noun: string,
  kind: ResultKind,
): Problem[] {
  const { body, parameters } = file.statements[0] as ts.FunctionDeclaration;
  const returned = (body!.statements[0] as ts.ReturnStatement).expression!;
  const fits = (type: ts.Type, kind: ResultKind) =>
    checker.isTypeAssignableTo(type, resultType(checker, kind));
  // A set or the values of untyped data have items of the type `unknown`, which says nothing.
  const isVague = (type: ts.Type) =>
    kind === "keys" && checker.isArrayType(type) &&
    (type.getNumberIndexType()!.flags & ts.TypeFlags.Unknown) !== 0;

  const item = kind === "keys" && mappedItem(returned);
  const wrongItem = item && possibleTypes(checker, item).find((type) => !fits(type, "key"));
  if (wrongItem) {
    const written = checker.typeToString(wrongItem);
    const message =
      `A key is a string, but this is \`${written}\`. Convert it, as with \`String(…)\`.`;
    return [at(item, message)];
  }
  const wrong = possibleTypes(checker, returned).find((type) =>
    !fits(type, kind) && !isVague(type)
  );
  if (wrong === undefined) return [];

  const isArray = checker.isArrayLikeType(checker.getNonNullableType(wrong));
  const ofEvent = parameters.some(({ name }) => name.getText() === "$event");
  let advice = `Convert ${isArray && kind === "keys" ? "each" : "it"}, as with \`String(…)\`.`;
  if (kind === "key" && isArray && ofEvent) advice = "For several keys, use `view.keys`.";
  if (kind === "keys" && !isArray) advice = "For one key, use `view.key`.";
  if (kind === "rank" || kind === "metric") advice = "For a time, use `Date.parse(…)`.";
  if (kind === "condition") advice = "Compare it with something.";
  const message = `${noun} ${RULES[kind]}, but this is \`${checker.typeToString(wrong)}\`.`;
  return [{ offset: 0, message: `${message} ${advice}` }];
}

/** The `item` of `list.map((…) => item)`. */
function mappedItem(node: ts.Expression): ts.Expression | undefined {
  while (ts.isParenthesizedExpression(node)) node = node.expression;
  if (!ts.isCallExpression(node) || !ts.isPropertyAccessExpression(node.expression)) return;
  const [each] = node.arguments;
  const maps = node.expression.name.text === "map" && each && ts.isArrowFunction(each);
  return maps && !ts.isBlock(each.body) ? each.body : undefined;
}

/** The expression's type. Where the compiler says `any`, what its syntax shows that it can give. */
function possibleTypes(checker: ts.TypeChecker, node: ts.Expression, truthy = false): ts.Type[] {
  const type = checker.getTypeAtLocation(node);
  if (!(type.flags & ts.TypeFlags.Any)) return [type];
  const of = (...parts: ts.Expression[]) =>
    parts.flatMap((part) => possibleTypes(checker, part, truthy));

  if (ts.isParenthesizedExpression(node) || ts.isNonNullExpression(node)) {
    return of(node.expression);
  }
  if (ts.isConditionalExpression(node)) return of(node.whenTrue, node.whenFalse);
  if (ts.isBinaryExpression(node)) {
    const { kind } = node.operatorToken;
    if (kind === Kind.QuestionQuestionToken) return of(node.left, node.right);
    if (kind === Kind.BarBarToken) {
      return [...possibleTypes(checker, node.left, true), ...of(node.right)];
    }
    if (kind !== Kind.AmpersandAmpersandToken) return [];
    // A condition that fails is the result, unless an `||` follows.
    const conditions = truthy
      ? []
      : of(node.left).filter((t) => t.flags & ts.TypeFlags.BooleanLike);
    return [...conditions, ...of(node.right)];
  }
  if (ts.isCallExpression(node) && ts.isPropertyAccessExpression(node.expression)) {
    const { name, expression } = node.expression;
    if (GIVES_ARRAY.test(name.text)) return [resultType(checker, "array")];
    if (GIVES_STRING.test(name.text)) return [checker.getStringType()];
    if (KEEPS_TYPE.test(name.text)) return of(expression);
  }
  return [];
}

function resultType(checker: ts.TypeChecker, name: ResultKind | "array"): ts.Type {
  return checker.getTypeOfSymbol(globalType(checker, "ExpressionResults").getProperty(name)!);
}

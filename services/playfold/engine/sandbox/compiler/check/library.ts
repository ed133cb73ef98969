/** The compiler's own declarations of JavaScript, less what the sandbox doesn't have. */

import ts from "./typescript.js";

/** Parsed once, and shared by every check. */
export type Library = readonly ts.SourceFile[];

const ES2023 = /^lib\.(es5|es201\d|es202[0-3])\./;
const BEYOND_ES2023 = /^lib\.(es2024\.(object|collection)|es2025\.(collection|iterator))\./;

/** These must agree with the globals that `runtime/realm/lockdown.ts` keeps. */
const GLOBALS = new Set([
  ...["Object", "Array", "String", "Number", "Boolean", "BigInt", "Symbol", "Iterator"],
  ...["Math", "JSON", "Date", "RegExp", "Map", "Set", "WeakMap", "WeakSet"],
  ...["NaN", "Infinity", "isNaN", "isFinite", "parseInt", "parseFloat"],
  ...["encodeURI", "decodeURI", "encodeURIComponent", "decodeURIComponent", "escape", "unescape"],
  ...["Error", "AggregateError", "EvalError", "RangeError", "ReferenceError", "SyntaxError"],
  ...["TypeError", "URIError"],
]);

/** Members that the sandbox lacks, by the interface that declares them. */
const ABSENT_MEMBERS: Record<string, RegExp> = {
  Math: /^random$/,
  ObjectConstructor: /^(definePropert|setPrototypeOf)/,
  RegExpConstructor: /^(\$.|input|last(Match|Paren)|(left|right)Context)$/,
};
const LOCALE = /^toLocale|^localeCompare$/;

const removed = new Set<string>();

export function readLibrary(texts: Record<string, string>): Library {
  return Object.entries(texts).flatMap(([name, text]) => {
    if (!name.startsWith("lib.")) return [parse(name, text)];
    if (name.includes(".full.") || !(ES2023.test(name) || BEYOND_ES2023.test(name))) return [];
    return [pruned(parse(name, text))];
  });
}

/** A global type by name, even if the module declares a type of the same name. */
export function globalType(checker: ts.TypeChecker, name: string): ts.Type {
  const symbol = checker.resolveName(name, undefined, ts.SymbolFlags.Type, false)!;
  return checker.getDeclaredTypeOfSymbol(symbol);
}

/** Whether a diagnostic about this name is about something JavaScript has and the sandbox lacks. */
export function lacks(name: string, { messageText }: ts.Diagnostic): boolean {
  const owner = / on type '(\w+)/.exec(ts.flattenDiagnosticMessageText(messageText, " "))?.[1];
  return LOCALE.test(name) || removed.has(owner === undefined ? name : `${owner}.${name}`);
}

function parse(name: string, text: string): ts.SourceFile {
  return ts.createSourceFile(name, text, ts.ScriptTarget.ES2023);
}

function pruned(file: ts.SourceFile): ts.SourceFile {
  let text = "";
  let at = 0;
  for (const [name, node] of absent(file.statements)) {
    removed.add(name);
    text += file.text.slice(at, node.pos);
    at = node.end;
  }
  return at === 0 ? file : parse(file.fileName, text + file.text.slice(at));
}

function* absent(statements: readonly ts.Statement[]): Iterable<[string, ts.Node]> {
  for (const statement of statements) {
    if (ts.isInterfaceDeclaration(statement)) {
      const owner = statement.name.text;
      for (const member of statement.members) {
        const name = nameOf(member);
        if (LOCALE.test(name) || ABSENT_MEMBERS[owner]?.test(name)) {
          yield [`${owner}.${name}`, member];
        }
      }
    } else if (ts.isModuleDeclaration(statement) && statement.name.text === "global") {
      yield* absent((statement.body as ts.ModuleBlock).statements);
    } else {
      const name = valueDeclaredBy(statement);
      if (name !== undefined && !GLOBALS.has(name)) yield [name, statement];
    }
  }
}

function valueDeclaredBy(statement: ts.Statement): string | undefined {
  if (ts.isVariableStatement(statement)) return nameOf(statement.declarationList.declarations[0]);
  const isValue = ts.isFunctionDeclaration(statement) || ts.isModuleDeclaration(statement);
  return isValue ? nameOf(statement) : undefined;
}

function nameOf({ name }: ts.NamedDeclaration): string {
  return name !== undefined && (ts.isIdentifier(name) || ts.isStringLiteral(name)) ? name.text : "";
}

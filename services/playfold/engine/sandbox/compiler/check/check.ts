/** Type-checks a recall function's module, a list of expressions, or both. */

import ts from "./typescript.js";
import {
  filterAttributeProblems,
  foldAttributeProblems,
  keyAttributeProblems,
} from "./attributes.ts";
import { contractProblems } from "./contract.ts";
import type { Library } from "./library.ts";
import { lookupProblems } from "./other_views.ts";
import type { Problem } from "./problem.ts";
import { type ResultKind, resultProblems } from "./results.ts";
import { expressionProblems, syntaxProblems, topLevelProblems } from "./rules.ts";
import { loadingProblems } from "./runnable.ts";
import { EXPRESSION, RECALL_FUNCTION, reworded, type Wording } from "./wording.ts";

export interface Request {
  /** `types` declares `View`, `Input` and `Output`, which the expressions may use too. */
  recall: { types: string; module: string; keyed: boolean } | null;
  expressions: TypedExpression[];
}

/** `checker.py` describes the fields. */
interface TypedExpression {
  expression: { text: string };
  variables: Record<string, string>;
  noun: string;
  gives: ResultKind | null;
}

/** Its offsets count characters, as Python does, from the start of each text of the request. */
export interface Reply {
  module: Problem[];
  expressions: Problem[][];
}

const OPTIONS: ts.CompilerOptions = {
  strict: true,
  exactOptionalPropertyTypes: true,
  target: ts.ScriptTarget.ES2023,
  module: ts.ModuleKind.ESNext,
  isolatedModules: true,
  noLib: true,
  noResolve: true,
  noEmit: true,
  types: [],
};

/** A callback's parameters can't be inferred from `any`. */
const IMPLICIT_ANY = new Set([7006, 7019, 7031]);

const MAX_PROBLEMS = 100;

export function check(library: Library, request: Request): Reply {
  try {
    return compile(library, request);
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
    const message = "The code or its types nest too deep for the compiler.";
    return { module: [{ offset: 0, message }], expressions: [] };
  }
}

function compile(library: Library, { recall, expressions }: Request): Reply {
  const types = ts.createSourceFile("schemas.d.ts", recall?.types ?? "", ts.ScriptTarget.ES2023);
  const module = parseModule("module.ts", recall?.module ?? "");
  const files = expressions.map((typed, index) =>
    parseModule(`expression-${index}.ts`, `${prologue(typed)}${typed.expression.text}\n); }`)
  );
  const program = programOf([...library, types, module, ...files]);
  const wording = recall ? RECALL_FUNCTION : EXPRESSION;
  return {
    module: recall ? checkModule(program, module, recall.keyed) : [],
    expressions: files.map((file, at) => checkExpression(program, file, expressions[at], wording)),
  };
}

function checkModule(program: ts.Program, file: ts.SourceFile, keyed: boolean): Problem[] {
  const problems = problemsIn(program, file, RECALL_FUNCTION, new Set(), () => [
    ...topLevelProblems(file),
    ...contractProblems(program.getTypeChecker(), file, keyed),
    ...lookupProblems(program.getTypeChecker(), file, "fold", "migrate"),
    ...foldAttributeProblems(program.getTypeChecker(), file),
  ]);
  if (problems.length === 0) problems.push(...loadingProblems(file.text, "fold"));
  return inCharacters(problems, file.text, 0);
}

/** `file` holds the expression, as the result of a function of its variables. */
function checkExpression(
  program: ts.Program,
  file: ts.SourceFile,
  typed: TypedExpression,
  wording: Wording,
): Problem[] {
  const isFilter = wording.folds && "$data" in typed.variables;
  const attributeProblems = isFilter ? filterAttributeProblems : keyAttributeProblems;
  const ofShape = () => [
    ...expressionProblems(file, typed.noun),
    ...attributeProblems(program.getTypeChecker(), file),
    ...lookupProblems(program.getTypeChecker(), file, "test"),
  ];
  const problems = problemsIn(program, file, wording, IMPLICIT_ANY, ofShape);
  if (problems.length === 0 && typed.gives !== null) {
    problems.push(...resultProblems(program.getTypeChecker(), file, typed.noun, typed.gives));
  }
  if (problems.length === 0) problems.push(...loadingProblems(file.text, "test"));
  return inCharacters(problems, typed.expression.text, prologue(typed).length);
}

function prologue({ variables }: TypedExpression): string {
  const parameters = Object.entries(variables).map(([name, type]) => `${name}: ${type}`);
  return `export function test(${parameters.join(", ")}): unknown { return (\n`;
}

function problemsIn(
  program: ts.Program,
  file: ts.SourceFile,
  wording: Wording,
  ignoredCodes: ReadonlySet<number>,
  ofShape: () => Problem[],
): Problem[] {
  const reword = (diagnostic: ts.Diagnostic) => reworded(file, diagnostic, wording);
  // If the code doesn't parse, any other errors are mostly noise.
  const unparsed = program.getSyntacticDiagnostics(file);
  if (unparsed.length > 0) return unparsed.map(reword);

  const refused = [...syntaxProblems(file, wording), ...ofShape()];
  const offsets = new Set(refused.map(({ offset }) => offset));
  const mistyped = program.getSemanticDiagnostics(file)
    // A diagnostic with no file is about a missing global type, for syntax that is refused anyway.
    .filter((diagnostic) => diagnostic.file === file)
    .filter(({ code, start }) => !ignoredCodes.has(code) && !offsets.has(start ?? 0));
  return [...refused, ...mistyped.map(reword)];
}

function inCharacters(problems: Problem[], text: string, start: number): Problem[] {
  return problems
    .toSorted((first, second) => first.offset - second.offset)
    .slice(0, MAX_PROBLEMS)
    .map(({ offset, message }) => ({
      offset: [...text.slice(0, Math.max(offset - start, 0))].length,
      message: message.toWellFormed(),
    }));
}

function parseModule(name: string, text: string): ts.SourceFile {
  return ts.createSourceFile(name, text, {
    languageVersion: ts.ScriptTarget.ES2023,
    // A script's declarations would merge into the library's, which all checks share.
    setExternalModuleIndicator: (file) => Object.assign(file, { externalModuleIndicator: true }),
  }, true);
}

function programOf(files: ts.SourceFile[]): ts.Program {
  const byName = new Map(files.map((file) => [file.fileName, file]));
  return ts.createProgram([...byName.keys()], OPTIONS, {
    getSourceFile: (name) => byName.get(name),
    fileExists: (name) => byName.has(name),
    readFile: () => undefined,
    writeFile: () => {},
    getDefaultLibFileName: () => "lib.d.ts",
    getCurrentDirectory: () => "/",
    getCanonicalFileName: (name) => name,
    useCaseSensitiveFileNames: () => true,
    getNewLine: () => "\n",
  });
}

/** Erases a module's types and instruments what is left. Types are never consulted. */

import type { Lines } from "../runtime/errors.ts";
import type { Unit } from "../runtime/program.ts";
import ts from "./check/typescript.js";
import { Emitter, Refusal } from "./emitter.ts";
import { instrument } from "./module.ts";

export interface Source {
  text: string;
  /** The document's line on which the text starts. */
  line: number;
  /** The function that it must have. */
  entry: string;
}

interface Mapping {
  generatedLine: number;
  generatedCharacter: number;
  sourceLine?: number;
}

// Left out of the compiler's declarations, but its version is pinned.
const { decodeMappings } = ts as unknown as { decodeMappings(text: string): Iterable<Mapping> };

export const OPTIONS: ts.CompilerOptions = {
  target: ts.ScriptTarget.ESNext,
  module: ts.ModuleKind.ESNext,
  newLine: ts.NewLineKind.LineFeed,
  sourceMap: true,
  removeComments: true,
};

export function compile(source: Source): Unit {
  try {
    return transpile(source);
  } catch (error) {
    if (error instanceof Refusal) return { refusal: error.message, line: error.line };
    if (!(error instanceof RangeError)) throw error;
    return { refusal: "The code nests too deeply to be compiled", line: source.line };
  }
}

function transpile({ text, line, entry }: Source): Unit {
  let emitter!: Emitter;
  let functions!: Record<string, number>;
  let logs = false;
  const { outputText, sourceMapText, diagnostics = [] } = ts.transpileModule(text, {
    compilerOptions: OPTIONS,
    reportDiagnostics: true,
    transformers: {
      after: [(context) => (file) => {
        emitter = new Emitter(context, ts.getOriginalNode(file, ts.isSourceFile), line);
        logs = namesConsole(file);
        const instrumented = instrument(file, emitter);
        functions = instrumented.functions;
        return instrumented.file;
      }],
    },
  });
  for (const { messageText, start = 0 } of diagnostics) {
    const message = ts.flattenDiagnosticMessageText(messageText, " ");
    throw new Refusal(`SyntaxError: ${message}`, emitter.lineAt(start));
  }
  if (!Object.hasOwn(functions, entry)) throw new Refusal(`There is no function ${entry}`, line);

  // One line of prologue, which `documentLines` allows for.
  const code = `"use strict"; (function (${emitter.hookParameter()}) { let ${emitter.variables()};
${outputText}
return { ${Object.keys(functions).join(", ")} };
})`;
  const lines = documentLines(JSON.parse(sourceMapText!).mappings, emitter);
  return { code, functions, lines, prefix: emitter.prefix, logs };
}

function namesConsole(node: ts.Node): boolean {
  if (ts.isIdentifier(node)) return node.text === "console";
  if (ts.isPropertyAccessExpression(node)) return namesConsole(node.expression);
  return ts.forEachChild(node, namesConsole) ?? false;
}

function documentLines(mappings: string, emitter: Emitter): Lines {
  const lines: Lines = [];
  for (const { generatedLine, generatedCharacter, sourceLine } of decodeMappings(mappings)) {
    if (sourceLine === undefined) continue;
    const line = emitter.lineAt(emitter.file.getLineStarts()[sourceLine]);
    const spans = lines[generatedLine + 1] ??= [];
    if (spans.at(-1) !== line) spans.push(generatedCharacter, line);
  }
  return Array.from(lines, (spans) => spans ?? []);
}

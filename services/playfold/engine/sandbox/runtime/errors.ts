/** Turns what a fold threw into a fault, with its line in the document. */

import { Fault } from "./fault.ts";
import { isContainer } from "./json.ts";
import { OUTPUT, serialize } from "./plain.ts";
import { replace } from "./realm/patch.ts";

/** For each line of compiled code: pairs of a column and the document's line from there. */
export type Lines = number[][];

interface Frame {
  getScriptNameOrSourceURL(): string | null;
  getLineNumber(): number;
  getColumnNumber(): number;
}

/** The script name that the module's stack frames have. */
export const MODULE = "recall";

const origins = new WeakMap<object, { line: number; column: number }>();
let lastThrow: { error: unknown; line: number } | null = null;

/** Records where each error was made, and hides that from `stack`, which a fold could store. */
export function hideStacks(): void {
  replace(Error, {
    prepareStackTrace(error: Error, frames: Frame[]) {
      const frame = frames.find((frame) => frame.getScriptNameOrSourceURL() === MODULE);
      if (frame) {
        origins.set(error, { line: frame.getLineNumber(), column: frame.getColumnNumber() });
      }
      return describe(error);
    },
  });
}

/** Notes a `throw`, since what is thrown need not be an error with a stack. */
export function thrown(error: unknown, line: number): unknown {
  lastThrow = { error, line };
  return error;
}

export function forgetThrows(): void {
  lastThrow = null;
}

/** The fault for an error that the user's code threw. */
export function raised(error: unknown, lines: Lines, prefix: string): Fault {
  const fallback = lastThrow !== null && Object.is(lastThrow.error, error) ? lastThrow.line : null;
  const text = error instanceof TypeError
    ? withoutAddedNames(describe(error), prefix)
    : describe(error);
  return new Fault("raised", text, originOf(error, lines) ?? fallback);
}

/** V8 quotes the compiled code. This turns `v[$ownKey(...)] is not iterable` into `v[...] is …`. */
function withoutAddedNames(message: string, prefix: string): string {
  if (!message.includes(prefix)) return message;
  const start = prefix.replace("$", "[$]");
  const keys = new RegExp(String.raw`\[${start}(own|method|hasOwn)Key(\(\.\.\.\))?\]`, "g");
  const variables = new RegExp(String.raw`${start}(owner|held)\b`, "g");
  return message.replace(keys, "[...]").replace(variables, "(...)");
}

function originOf(error: unknown, lines: Lines): number | null {
  if (!(error instanceof Error)) return null;
  void error.stack; // V8 calls `prepareStackTrace` on the first read.
  const origin = origins.get(error);
  if (origin === undefined) return null;
  const spans = lines[origin.line - 1] ?? [];
  let at = 0;
  while (at + 2 < spans.length && spans[at + 2] < origin.column) at += 2;
  return spans[at + 1] ?? null;
}

/** Never calls a `toString`, which would be the user's code outside the meter. */
function describe(error: unknown): string {
  if (error instanceof Error) {
    const parts: unknown[] = [error.name, error.message];
    return parts.filter((part) => typeof part === "string" && part !== "").join(": ") || "Error";
  }
  if (typeof error === "function") return "The code threw a function";
  try {
    return `The code threw ${isContainer(error) ? serialize(error, OUTPUT) : String(error)}`;
  } catch {
    return "The code threw an object";
  }
}

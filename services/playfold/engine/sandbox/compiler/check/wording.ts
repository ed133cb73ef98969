/** The compiler's messages, reworded where they advise what the sandbox can't do. */

import ts from "./typescript.js";
import { lacks } from "./library.ts";
import type { Problem } from "./problem.ts";

/** "Cannot find name", with each of the packages and libraries that the compiler would suggest. */
const UNKNOWN_NAME = new Set([2304, 2580, 2581, 2582, 2583, 2584, 2591, 2592, 2593, 2867, 2868]);
/** A misspelling, or a type used as a value: unless the name is one that was taken out. */
const NOT_A_VALUE = new Set([2552, 2585, 2693, 2708]);
const UNKNOWN_MEMBER = new Set([2339, 2551]);
const NEWER_MEMBER = 2550;
const UNKNOWN_MODULE = 2307;

const ADVICE: [RegExp, string][] = [
  [/^(eval|Function)$/, "It runs no code made from text."],
  [/Locale|^localeCompare$|^Intl$/, "It has no locale; compare text with `<` and `>`."],
  [/^(Promise|setTimeout|setInterval|queueMicrotask)$/, "Nothing in it waits."],
  [/^(fetch|process|require|Deno)$/, "It has no input or output."],
];
const ADVICE_FOR_FOLDS: [RegExp, string][] = [
  [/^random$/, "A fold must give the same view on every replay."],
  [/^(definePropert|setPrototypeOf$|Reflect$|Proxy$)/, "A view holds plain data."],
  [/^structuredClone$/, "A fold may change its view in place."],
];

const NO_LOOKUPS = "To use `lookup` in `answer`, list the functions that it reads in the front " +
  "matter, as in `lookups: [product-names]`.";

/** The messages that differ between a recall document and the expressions of any other. */
export type Wording = typeof RECALL_FUNCTION;

export const RECALL_FUNCTION = {
  noImports: "A recall function is one module, and can't import anything.",
  noAsync: "A recall function can't be `async` or `await`: the sandbox has no promises.",
  folds: true,
};
export const EXPRESSION: Wording = {
  noImports: "An expression can't import anything.",
  noAsync: "An expression can't be `async` or `await`: the sandbox has no promises.",
  folds: false,
};

export function reworded(
  file: ts.SourceFile,
  diagnostic: ts.Diagnostic,
  wording: Wording,
): Problem {
  const { code, start: offset = 0, length = 0 } = diagnostic;
  const name = file.text.slice(offset, offset + length);
  const known = [...ADVICE, ...ADVICE_FOR_FOLDS].find(([names]) => names.test(name));
  const advice = known && (wording.folds || ADVICE.includes(known)) ? known[1] : "";

  if (name === "lookup" && wording.folds && (UNKNOWN_NAME.has(code) || NOT_A_VALUE.has(code))) {
    return { offset, message: NO_LOOKUPS };
  }
  const removed = (NOT_A_VALUE.has(code) || UNKNOWN_MEMBER.has(code)) && lacks(name, diagnostic);
  if (removed || code === NEWER_MEMBER || (UNKNOWN_NAME.has(code) && known !== undefined)) {
    return { offset, message: `The sandbox has no \`${name}\`. ${advice}`.trim() };
  }
  if (UNKNOWN_NAME.has(code)) {
    return {
      offset,
      message: `\`${name}\` is not declared here, and the sandbox doesn't have it.`,
    };
  }
  if (code === UNKNOWN_MODULE) return { offset, message: `There is no module ${name} to import.` };
  return { offset, message: oneLine(diagnostic) };
}

function oneLine({ messageText }: ts.Diagnostic): string {
  const reasons = ts.flattenDiagnosticMessageText(messageText, "\n").split(/\n\s*/);
  // Of a long chain, the first link says where and the last says why.
  return (reasons.length > 2 ? [reasons[0], reasons.at(-1)] : reasons).join(" ");
}

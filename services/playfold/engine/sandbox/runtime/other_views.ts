/** `lookup`, by which an answer reads a key's view in another function. The parent has the views. */

import { ask, text } from "../frames.ts";
import { withCommas } from "./fault.ts";
import { keyFault } from "./keys.ts";
import { stop } from "./meter.ts";

const MAX_LOOKUPS = 1_000;

/** The lookups that an answer has made, each as a function's name and a key. */
export type Made = [string, string][];

/** Set only while an answer runs. */
let current: { names: string[]; made: Made } | null = null;

/** Runs an answer that may look into the named functions, and adds its lookups to `made`. */
export function withLookups<T>(names: string[], made: Made, run: () => T): T {
  current = { names, made };
  try {
    return run();
  } finally {
    current = null;
  }
}

export const lookup = (name: unknown, key: unknown): unknown => {
  if (current === null) throw new TypeError("Only an answer can call lookup");
  if (!current.names.includes(name as string)) {
    throw new TypeError("lookup takes the name of a function that the document's lookups list");
  }
  const fault = keyFault(key, "lookup's key is");
  if (fault !== null) throw new TypeError(fault.error);
  if (current.made.push([name as string, key as string]) > MAX_LOOKUPS) {
    stop("work", `The answer made more than ${withCommas(MAX_LOOKUPS)} lookups`, null);
  }
  const [view] = ask(["lookup", name as string, key as string]);
  // The parent reports why the other view refused, and the answer must not go on without it.
  if (view === undefined) stop("raised", "The lookup was refused", null);
  return JSON.parse(text(view));
};

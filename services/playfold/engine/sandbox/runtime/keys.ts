/** Evaluates `view.key`, `view.keys` and `input.key`, and checks their results. */

import { utf8 } from "../frames.ts";
import { Fault, withCommas } from "./fault.ts";
import { kindOf } from "./json.ts";
import type { Callable } from "./program.ts";

const MAX_KEY_BYTES = 256;
const MAX_KEYS = 1_000;

/** The key that an expression gives, or null if it gives none. Throws a `Fault`. */
export function keyOf(expression: Callable, name: string, argument: unknown): string | null {
  const key = expression.call(argument);
  if (key === null || key === undefined) return null;
  const fault = keyFault(key, `${name} gave`);
  if (fault !== null) throw fault.near(expression.line);
  return key as string;
}

/** The distinct keys that `view.keys` gives, in their order. Throws a `Fault`. */
export function keysOf(expression: Callable, event: unknown): string[] {
  const given = expression.call(event) ?? [], { line } = expression;
  if (!Array.isArray(given)) {
    throw new Fault("unfit", `view.keys gave ${kindOf(given)}, and not an array`, line);
  }
  if (given.length > MAX_KEYS) {
    throw new Fault("size", `view.keys gave more than ${withCommas(MAX_KEYS)} keys`, line);
  }
  const keys = new Set<string>();
  // By index, since the array's iterator could be the user's code, outside the meter.
  for (let at = 0; at < given.length; at++) {
    const key = given[at];
    if (key === null || key === undefined) continue;
    const fault = keyFault(key, `Item ${at} of view.keys is`);
    if (fault !== null) throw fault.near(line);
    keys.add(key);
  }
  return [...keys];
}

/** Why a value is no key, as a sentence that starts with `lead`. Null if it is one. */
export function keyFault(key: unknown, lead: string): Fault | null {
  if (typeof key !== "string") {
    return new Fault("unfit", `${lead} ${kindOf(key)}, and a key is a string`);
  }
  const { length } = key;
  if (length * 3 > MAX_KEY_BYTES && (length > MAX_KEY_BYTES || utf8(key).length > MAX_KEY_BYTES)) {
    return new Fault("size", `${lead} more than ${MAX_KEY_BYTES} bytes`);
  }
  return key.isWellFormed() ? null : new Fault("unfit", `${lead} half of a surrogate pair`);
}

/** Evaluates `view.rank` on the result of a fold. */

import { Fault } from "./fault.ts";
import { isContainer, kindOf } from "./json.ts";
import { serialize, VIEW } from "./plain.ts";
import type { Callable } from "./program.ts";

const { propertyIsEnumerable } = Object.prototype;

export class Rank {
  /** `path` has the steps of an expression as plain as `$view.sold`. */
  constructor(readonly expression: Callable, readonly path: string[] | null) {}

  /** Takes a valid view, and its JSON if that is at hand. Throws a `Fault`. */
  of(view: unknown, json?: string): number | null {
    const plain = this.path?.reduce(member, view);
    if (typeof plain === "number") return plain;

    // The expression gets a copy, since it may change what it is given.
    const rank = this.expression.call(JSON.parse(json ?? serialize(view, VIEW))) ?? null;
    if (rank === null || Number.isFinite(rank)) return rank as number | null;
    const what = typeof rank === "number" ? rank : kindOf(rank);
    const error = `view.rank gave ${what}, and a rank is a finite number or null`;
    throw new Fault("unfit", error, this.expression.line);
  }
}

/** Reads a member, but only one that would survive a JSON round trip. */
function member(value: unknown, name: string): unknown {
  if (!isContainer(value)) return undefined;
  const kept = Array.isArray(value) ? name === "length" : propertyIsEnumerable.call(value, name);
  return kept ? value[name] : undefined;
}

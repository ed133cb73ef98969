/** Runs a recall function's `answer`, or its `input.key`, on each of some inputs. */

import { Fault } from "./fault.ts";
import { keyOf } from "./keys.ts";
import { type Made, withLookups } from "./other_views.ts";
import { conform, OUTPUT, serialize } from "./plain.ts";
import type { Program } from "./program.ts";
import { clock, realNow } from "./realm/clock.ts";
import type { View } from "./view.ts";

/** A call ends once its outputs are this long together, which bounds the heap and the reply. */
const MAX_OUTPUTS = 2 << 20;

type Status = { timeless: boolean; lookups: Made } | { fault: Fault };

/**
 * Runs `one` for each index, but stops at a fault or after `budget` milliseconds. Returns each
 * call's status, and the outputs, each followed by a NUL.
 */
export function eachInput(
  count: number,
  { now, budget }: { now: number; budget: number },
  one: (index: number, lookups: Made) => string,
): [Status[], string] {
  const statuses: Status[] = [], deadline = realNow() + budget;
  let outputs = "";
  clock.time = now;
  try {
    do {
      const lookups: Made = [];
      clock.wasRead = false;
      outputs += `${one(statuses.length, lookups)}\0`;
      statuses.push({ timeless: !clock.wasRead, lookups });
    } while (statuses.length < count && outputs.length < MAX_OUTPUTS && realNow() < deadline);
  } catch (error) {
    if (!(error instanceof Fault)) throw error;
    statuses.push({ fault: error });
  }
  return [statuses, outputs];
}

/** The output, as JSON. `key` is null unless the view is keyed. Throws a `Fault`. */
export function answer(
  program: Program,
  view: View,
  input: string,
  key: string | null,
  lookups: Made,
): string {
  const { answer, outputRule } = program;
  const run = (value: unknown) => answer!.call(value, JSON.parse(input), key ?? undefined);
  try {
    const output = answer === null
      ? view.text
      : withLookups(program.lookups, lookups, () => view.show((v) => serialize(run(v), OUTPUT)));
    if (outputRule !== null) conform(JSON.parse(output), outputRule, OUTPUT);
    return output;
  } catch (error) {
    throw error instanceof Fault && answer !== null ? error.near(answer.line) : error;
  }
}

/** The key that an input names, as JSON. Throws a `Fault`. */
export function inputKey(program: Program, input: string): string {
  return JSON.stringify(keyOf(program.keying!.ofInput, "input.key", JSON.parse(input)));
}

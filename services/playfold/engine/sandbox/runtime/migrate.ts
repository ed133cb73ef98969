/** Turns the state that an earlier version left into this version's. */

import { barrier } from "./barrier.ts";
import { Fault } from "./fault.ts";
import { expiryOf, indexedState, NEVER, viewOf } from "./key_state.ts";
import { conform, serialize, VIEW } from "./plain.ts";
import type { Program } from "./program.ts";

/**
 * Runs `migrate`, if there is one, and in any case checks the result as a fold's is checked.
 * Returns the new state, which is empty for a key that is now at `view.initial`. `key` is null
 * unless the view is keyed. Throws a `Fault`.
 */
export function migrated(program: Program, state: string, key: string | null): string {
  const { migrate, keying, viewRule } = program;
  barrier.lost = true; // No view is tracked here.
  try {
    const old = JSON.parse(viewOf(state));
    const view = migrate === null ? old : migrate.call(old, key ?? undefined);
    const json = serialize(view, VIEW);
    conform(view, viewRule, VIEW);
    if (keying === null) return json;
    const { isInitial, initialBytes, rank, expiresMs } = keying;
    if (json.length <= initialBytes && isInitial.has(view)) return "";
    if (rank === null && expiresMs === null) return json;
    const expiresAt = expiresMs === null ? NEVER : expiryOf(state);
    return indexedState(json, rank && rank.of(view, json), expiresAt);
  } catch (error) {
    throw error instanceof Fault && migrate !== null ? error.near(migrate.line) : error;
  }
}

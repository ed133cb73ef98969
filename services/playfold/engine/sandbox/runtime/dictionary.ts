/**
 * Builds objects with many keys as hash tables.
 *
 * V8 gives an object a hidden class for each order of keys, which suits records. A fold that
 * rebuilds a map with spread or `Object.fromEntries` has a new order each time, and spends most of
 * its time making classes. Objects built here are tracked from the start, so the incremental check
 * need not copy them.
 *
 * A fold can't observe any of this. It is off while `barrier.lost` is true, which in a `PlainView`
 * it always is.
 */

import { barrier, Entry, entryOf, track } from "./barrier.ts";
import { type Container, isContainer, isPlain } from "./json.ts";
import { replace } from "./realm/patch.ts";

/** An object with more keys than this is taken for a map. */
const RECORD_KEYS = 16;

const { create, setPrototypeOf } = Object;

/** `{ ...source }` */
export function spread(source: unknown): object {
  if (!isMap(source)) return { ...source as object };
  const keys = Object.keys(source);
  const copy: Container = create(null);
  for (let at = 0; at < keys.length; at++) copy[keys[at]] = source[keys[at]];
  return finished(copy, keys.length);
}

export function useDictionaries(): void {
  const { entries, fromEntries, values } = Object;
  replace(Object, {
    entries: (source: object) =>
      isMap(source) ? Object.keys(source).map((key) => [key, source[key]]) : entries(source),
    values: (source: object) =>
      isMap(source) ? Object.keys(source).map((key) => source[key]) : values(source),
    fromEntries: (pairs: [string, unknown][]) => mapOf(pairs) ?? fromEntries(pairs),
  });
}

/** A tracked object has only ordinary string keys. */
function isMap(value: unknown): value is Container {
  const entry = entryOf(value);
  return entry !== undefined && entry.count > RECORD_KEYS && !barrier.lost && !Array.isArray(value);
}

/**
 * `Object.fromEntries` as a hash table. For anything but a long array of pairs with string keys, it
 * returns null without running any of the user's code.
 */
function mapOf(pairs: unknown): Container | null {
  if (!Array.isArray(pairs) || pairs.length <= RECORD_KEYS || barrier.lost) return null;
  if (!isPlain(pairs)) return null;
  const map: Container = create(null);
  for (let at = 0; at < pairs.length; at++) {
    const pair = pairs[at];
    if (!isContainer(pair) || typeof pair[0] !== "string") return null;
    map[pair[0]] = pair[1];
  }
  return finished(map, pairs.length);
}

/** Gives the map its prototype. Built without one, it is a hash table with only own keys. */
function finished(map: Container, count: number): Container {
  const entry = new Entry(setPrototypeOf(map, Object.prototype));
  entry.count = count;
  track(entry);
  return map;
}

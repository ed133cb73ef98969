/**
 * The incremental check, which visits only what a fold changed.
 *
 * It leaves the result exactly as a JSON round trip would: a tree of ordinary, tracked containers.
 * It reports no faults. When anything is wrong it gives up, with the value still equal to what
 * the fold returned, and the full check in `plain.ts` decides.
 */

import { ALL, barrier, Entry, entryOf, keyBytes, mark, markAll, track } from "./barrier.ts";
import { type Container, isContainer, isPlain, isScalar, type Key } from "./json.ts";
import { MAX_NESTING, MAX_VIEW_BYTES, scalarBytes } from "./json.ts";
import type { Layout, Shape } from "./schema/shape.ts";

export const UNDECIDED = Symbol("undecided");

/** Numbers each check, to tell the containers that it has visited from the others. */
let epoch = 0;
/** Bytes left before the result is surely too large. It bounds the work on any input. */
let allowance = 0;
/** The value is fresh from `JSON.parse`, so its containers need no copying. */
let parsed = false;

/** Checks a fold's result. Returns the value to give the next fold, or `UNDECIDED`. */
export function settle(value: unknown, shape: Shape, isParsed = false): unknown {
  if (barrier.lost) return UNDECIDED;
  if (!isContainer(value)) {
    const fits = isScalar(value) && scalarBytes(value) <= MAX_VIEW_BYTES && shape.admits(value);
    return !fits ? UNDECIDED : value === 0 ? 0 : value;
  }
  epoch++;
  allowance = MAX_VIEW_BYTES;
  parsed = isParsed;
  const root = place(value, shape, null, 0, 1);
  return root !== null && root.bytes <= MAX_VIEW_BYTES ? root.value : UNDECIDED;
}

/** Puts a container, or a copy of it, at `key` in `parent`. Null if the check gives up. */
function place(
  value: Container,
  shape: Shape,
  parent: Entry | null,
  key: Key,
  depth: number,
): Entry | null {
  if (depth > MAX_NESTING) return null;
  let entry = entryOf(value);
  if (entry === undefined || !claim(entry, parent, key)) {
    // Copying drops what JSON drops: aliases, symbols, an array's names, being frozen.
    if (parsed) entry = new Entry(value);
    else if (!isPlain(value)) return null;
    else if (!Array.isArray(value)) entry = new Entry({});
    else if (value.length > allowance) return null;
    else entry = new Entry(value = value.slice() as never);
    track(entry);
  }
  entry.parent = parent;
  entry.key = key;
  entry.epoch = epoch;
  if (entry.shape !== shape) {
    entry.shape = shape;
    entry.changed = ALL;
  }
  if (entry.changed !== null && !review(entry, value, shape.layout(value), depth)) return null;
  return depth + entry.height - 1 <= MAX_NESTING ? entry : null;
}

/**
 * Whether a tracked container is free to take this place. It is not if the result has it
 * somewhere else too, which may be inside a part that this check has passed over as unchanged.
 */
function claim(entry: Entry, parent: Entry | null, key: Key): boolean {
  if (entry.epoch === epoch) return false;
  const home = entry.parent;
  if (home === null || home.changed === ALL) return true;
  if (home === parent && entry.key === key) return true;

  for (let child = entry; child.parent !== null; child = child.parent) {
    const holder = child.parent;
    if (holder.epoch === epoch) {
      if (holder.value[child.key] === child.value) return false;
      child.parent = null;
      break;
    }
    if (holder.changed !== null) break;
  }
  // Its old parent may still be in the result, and must then be given a copy.
  if (entry.parent !== null) {
    if (home.changed !== null && home.changed.length > 2) markAll(home);
    else mark(home, entry.key);
  }
  return true;
}

/** Checks the changed members of `source` and counts them into the entry. */
function review(entry: Entry, source: Container, layout: Layout, depth: number): boolean {
  const changed = entry.changed!;
  if (changed !== ALL) {
    for (let at = 0; at < changed.length; at++) {
      const key = changed[at];
      if (Object.hasOwn(source, key) && !admit(entry, source, key, layout, depth)) return false;
    }
    if (Array.isArray(source) && entry.count !== source.length) return false;
  } else {
    entry.count = entry.memberBytes = 0;
    entry.height = 1;
    if (Array.isArray(source)) {
      for (let at = 0; at < source.length; at++) {
        if (!admit(entry, source, at, layout, depth)) return false;
      }
    } else {
      const keys = Object.keys(source);
      for (let at = 0; at < keys.length; at++) {
        if (!admit(entry, source, keys[at], layout, depth)) return false;
      }
    }
  }
  entry.changed = null;
  return layout.admits(entry.value, entry.count);
}

/** Checks one member, stores its settled value, and adds its size to the entry. */
function admit(entry: Entry, source: Container, key: Key, layout: Layout, depth: number): boolean {
  const member = source[key];
  const shape = layout.member(key);
  let settled = member;
  let bytes = keyBytes(key);
  if (isContainer(member)) {
    if ((allowance -= bytes + 1) < 0) return false;
    const child = place(member, shape, entry, key, depth + 1);
    if (child === null) return false;
    settled = child.value;
    bytes += child.bytes;
    if (child.height >= entry.height) entry.height = child.height + 1;
  } else {
    if (!isScalar(member)) return false;
    bytes += scalarBytes(member);
    if ((allowance -= bytes) < 0 || !shape.admits(member)) return false;
    if (member === 0) settled = 0;
  }
  if (source !== entry.value || !Object.is(settled, member)) entry.value[key] = settled;
  entry.count++;
  entry.memberBytes += bytes;
  return true;
}

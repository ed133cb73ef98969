/**
 * The write barrier: learns which parts of the view a fold changes.
 *
 * Every container in the view carries a hidden `Entry`. Whatever is about to write to an object
 * calls `touch` first, which marks the key and the path down to it. Marking too much is always
 * safe, and a write that can't be pinned to a key calls `loseTrack`.
 */

import { type Container, isContainer, isScalar, type Key, type Scalar } from "./json.ts";
import { scalarBytes, stringBytes } from "./json.ts";
import type { Shape } from "./schema/shape.ts";

/** In place of a list of keys: any member may have changed. */
export const ALL: Key[] = [];

/** A container's size and depth at the last check, less the members that changed since. */
export class Entry {
  parent: Entry | null = null;
  key: Key = 0;
  shape: Shape | null = null;
  /** The number of the last check that found the container in the view. */
  epoch = 0;
  count = 0;
  /** The bytes of the members, each with its key and one comma. */
  memberBytes = 0;
  /** An upper bound on how deep containers nest in it. */
  height = 1;
  changed: Key[] | null = ALL;

  constructor(readonly value: Container) {}

  get bytes(): number {
    return this.count === 0 ? 2 : this.memberBytes + 1;
  }
}

// A constructor that returns its argument lets a subclass put a private field on any object.
// Nothing a fold can do reveals the field, and it is far cheaper than a `WeakMap`.
class Identity {
  constructor(value: object) {
    return value;
  }
}

class Tracked extends Identity {
  readonly #entry: Entry;

  constructor(entry: Entry) {
    super(entry.value);
    this.#entry = entry;
  }

  static entryOf(value: unknown): Entry | undefined {
    return isContainer(value) && #entry in value ? (value as Tracked).#entry : undefined;
  }
}

export const entryOf = Tracked.entryOf;

export function track(entry: Entry): void {
  new Tracked(entry);
}

/** `lost` is true after an untracked write. The entries can't be trusted until a full check. */
export const barrier = { lost: false };

export function loseTrack(): void {
  barrier.lost = true;
}

/** Notes that `target[key]` is about to be written, and returns `target`. */
export function touch<T>(target: T, key: unknown): T {
  const entry = entryOf(target);
  if (entry === undefined) return target;
  if (!Array.isArray(target)) {
    if (typeof key === "string") mark(entry, key);
    else if (key === undefined || isScalar(key)) mark(entry, String(key));
    else loseTrack();
  } else if (key === "length") {
    markAll(entry);
  } else {
    const index = typeof key === "string" && String(Number(key)) === key ? Number(key) : key;
    if (typeof index === "number" && (index & 0x7fffffff) === index) mark(entry, index);
    else loseTrack();
  }
  return target;
}

/** Marks every item of an array as changed. */
export function touchItems(target: unknown): void {
  const entry = entryOf(target);
  if (entry === undefined) return;
  if (Array.isArray(target)) markAll(entry);
  else loseTrack();
}

/** Notes a change that JSON would not keep, such as freezing the container. */
export function touchUnseen<T>(target: T): T {
  if (entryOf(target) !== undefined) loseTrack();
  return target;
}

/** Marks a member as changed, and subtracts its size until the next check adds it again. */
export function mark(entry: Entry, key: Key): void {
  // After an unseen write, a member need not be what the entry counted.
  if (barrier.lost) return;
  const { changed, value } = entry;
  if (changed === null) {
    // The parent goes first, as it needs this entry's bytes as they were.
    if (entry.parent !== null) mark(entry.parent, entry.key);
    entry.changed = [key];
  } else if (changed === ALL || changed.includes(key)) {
    return;
  } else if (changed.length > 16 + (entry.count >> 4)) {
    entry.changed = ALL;
    return;
  } else {
    changed.push(key);
  }
  if (Object.hasOwn(value, key)) {
    const member = value[key];
    const bytes = isContainer(member) ? entryOf(member)!.bytes : scalarBytes(member as Scalar);
    entry.memberBytes -= keyBytes(key) + bytes;
    entry.count--;
  }
}

export function markAll(entry: Entry): void {
  if (entry.changed === null && entry.parent !== null) mark(entry.parent, entry.key);
  entry.changed = ALL;
}

/** What a member costs beyond its value: a comma, and in an object its key and a colon. */
export function keyBytes(key: Key): number {
  return typeof key === "string" ? stringBytes(key) + 2 : 1;
}

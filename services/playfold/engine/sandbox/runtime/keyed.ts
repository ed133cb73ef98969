/**
 * Folds a page of events into the states of their keys.
 *
 * The sandbox keeps no state between pages. It finds the page's keys, asks the parent for their
 * states, and gives back those that changed. The parent may send only the first few, and the page
 * then ends at the first event that lacks one. An event is folded into all of its keys or none.
 */

import { ask, type Part, text, utf8 } from "../frames.ts";
import { Emitter } from "./emit.ts";
import { Fault } from "./fault.ts";
import { type Event, PageFilters } from "./filters.ts";
import { keyOf, keysOf } from "./keys.ts";
import { Outcome, type Page } from "./page.ts";
import type { Keying, Program } from "./program.ts";
import { clock, realNow } from "./realm/clock.ts";
import { DISPUTE, Slot } from "./slot.ts";
import { reportEvent } from "./trace.ts";

/** A page ends once its views have grown by this much, which bounds the heap and the reply. */
const MAX_GROWTH = 2 << 20;
/** A page also ends once it has this many folds to make, counting each key of each event. */
const MAX_FOLDS = 16_000;
/** The states of one event's keys must fit in one Kafka transaction. */
const MAX_EVENT_MIB = 16;

interface KeyedPage extends Page {
  /** When each event was appended. Empty unless keys expire. */
  times: number[];
}

/** An event to fold. The parsed `event` is used only once, since a fold may change it. */
interface KeyedEvent {
  index: number;
  time: number;
  json: string;
  event: Event | null;
  slots: Slot[];
  /** How many keys the page has, up to and including this event's. */
  keysSoFar: number;
}

/**
 * The keys that changed, as JSON, and their states, which are in separate parts or joined by NULs.
 */
type Changes = [string, ...Part[]];

export function foldKeyedPage(
  program: Program,
  page: KeyedPage,
  budget: number,
  plain: boolean,
): [Outcome, ...Changes] {
  const outcome = new Outcome(), began = realNow();
  const filters = new PageFilters(program, page.masks);
  const [slots, events] = findKeys(program, page, filters, outcome, began + budget / 2);
  const emitter = page.emits ? new Emitter(program.emitRules) : null;
  if (slots.length > 0) slots.length = load(slots);
  try {
    foldEvents(events, slots.length, outcome, realNow() + budget / 2, plain || page.emits, emitter);
    slots.forEach((slot) => slot.close());
  } catch (error) {
    if (error !== DISPUTE) throw error;
    const redone = foldKeyedPage(program, page, budget, true);
    redone[0].disputed = true;
    return redone;
  }
  const firstIsTooLarge = events.length > 0 && outcome.folded === 0 && outcome.stall === null;
  const changes = firstIsTooLarge ? foldLargeEvent(events[0], outcome, emitter) : changesOf(slots);
  outcome.emissions = emitter?.emissions ?? [];
  outcome.filters = filters.counts(outcome.consumed);
  return [outcome, ...changes];
}

/** Asks for the slots' states, and says how many of the first the parent sent. */
function load(slots: Slot[]): number {
  const states = text(ask(["keys", namesOf(slots)])[0]).split("\0");
  states.forEach((state, at) => slots[at].load(state));
  return states.length;
}

function changesOf(slots: Slot[]): Changes {
  const changed = slots.filter((slot) => slot.after !== slot.before);
  return [namesOf(changed), changed.map((slot) => slot.after).join("\0")];
}

function namesOf(slots: Slot[]): string {
  return JSON.stringify(slots.map((slot) => slot.key));
}

/** Finds each event's keys. Records in `outcome` how far it got, and any fault. */
function findKeys(
  program: Program,
  { events, masks, times }: KeyedPage,
  filters: PageFilters,
  outcome: Outcome,
  deadline: number,
): [Slot[], KeyedEvent[]] {
  const keying = program.keying!, byKey = new Map<string, Slot>(), found: KeyedEvent[] = [];
  const slotOf = (key: string) => {
    let slot = byKey.get(key);
    if (slot === undefined) byKey.set(key, slot = new Slot(program, key));
    slot.left++;
    return slot;
  };
  try {
    for (let index = 0, start = 0, folds = 0; index < masks.length; index++) {
      if (program.trace === "events") reportEvent(index);
      const end = events.indexOf("\0", start);
      const json = events.slice(start, end);
      start = end + 1;
      const taken = filters.take(index, json);
      const slots = taken === null ? [] : keysOfEvent(keying, taken).map(slotOf);
      if (slots.length > 0) {
        const event = keying.onlyReads ? taken : null;
        found.push({ index, time: times[index] ?? 0, json, event, slots, keysSoFar: byKey.size });
      }
      outcome.consumed++;
      if ((folds += slots.length) >= MAX_FOLDS || realNow() >= deadline) break;
    }
  } catch (error) {
    if (!(error instanceof Fault)) throw error;
    outcome.stall = error;
  }
  return [[...byKey.values()], found];
}

function keysOfEvent({ ofEvent, several }: Keying, event: Event): string[] {
  clock.time = event.time;
  if (several) return keysOf(ofEvent, event);
  const key = keyOf(ofEvent, "view.key", event);
  return key === null ? [] : [key];
}

/**
 * Folds the events until a fault or a limit, and records in `outcome` where it stopped. Only the
 * first `loaded` keys have states.
 */
function foldEvents(
  events: KeyedEvent[],
  loaded: number,
  outcome: Outcome,
  deadline: number,
  plain: boolean,
  emitter: Emitter | null,
): void {
  const endAt = (keyed: KeyedEvent, stall: Fault | null) => {
    emitter?.discard();
    outcome.consumed = keyed.index;
    outcome.stall = stall;
  };
  let growth = 0;
  for (const keyed of events) {
    const enough = outcome.folded > 0 &&
      (growth > MAX_GROWTH || emitter?.full || realNow() >= deadline);
    if (enough || keyed.keysSoFar > loaded) return endAt(keyed, null);
    let size = 0, steps = 0;
    try {
      for (const slot of keyed.slots) {
        growth -= slot.size;
        foldOne(keyed, slot, plain, emitter);
        steps += slot.steps;
        if ((size += slot.size) > MAX_GROWTH) break;
      }
    } catch (error) {
      if (!(error instanceof Fault)) throw error;
      undo(keyed, events, plain);
      return endAt(keyed, error);
    }
    if (size > MAX_GROWTH) {
      undo(keyed, events, plain);
      return endAt(keyed, null);
    }
    growth += size;
    emitter?.accept();
    outcome.folded++;
    outcome.last = keyed.index;
    outcome.steps += steps;
  }
}

/** Folds one event whose keys' views don't fit in the heap together, a few keys at a time. */
function foldLargeEvent(keyed: KeyedEvent, outcome: Outcome, emitter: Emitter | null): Changes {
  const changed: Slot[] = [], states: Uint8Array[] = [], rest = [...keyed.slots];
  let room = MAX_EVENT_MIB << 20, steps = 0;
  try {
    while (rest.length > 0) {
      for (const slot of rest.splice(0, load(rest))) {
        foldOne(keyed, slot, true, emitter);
        slot.close();
        steps += slot.steps;
        const state = utf8(slot.after); // Bytes are kept outside the heap.
        if ((room -= state.length) < 0) {
          const error = `The views of the event's keys are more than ${MAX_EVENT_MIB} MiB together`;
          throw new Fault("size", error, slot.program.fold.line).of(slot.key);
        }
        if (slot.after !== slot.before) {
          changed.push(slot);
          states.push(state);
        }
        slot.load("");
      }
    }
  } catch (error) {
    if (!(error instanceof Fault)) throw error;
    outcome.stall = error;
    return changesOf([]);
  }
  emitter?.accept();
  Object.assign(outcome, { consumed: keyed.index + 1, folded: 1, last: keyed.index, steps });
  return [namesOf(changed), ...states];
}

function foldOne(keyed: KeyedEvent, slot: Slot, plain: boolean, emitter: Emitter | null): void {
  if (slot.program.trace === "events") reportEvent(keyed.index);
  const event: Event = keyed.event ?? JSON.parse(keyed.json);
  keyed.event = null;
  clock.time = event.time;
  try {
    slot.fold(event, keyed.time, plain);
    emitter?.test(keyed.index, slot.key, slot.lastStep(keyed.json));
  } catch (error) {
    throw error instanceof Fault ? error.near(slot.program.fold.line).of(slot.key) : error;
  }
}

/**
 * Undoes an event. Folds change views in place, so this reloads each of the event's keys, and folds
 * the page's earlier events into them again.
 */
function undo(failed: KeyedEvent, events: KeyedEvent[], plain: boolean): void {
  const slots = new Set(failed.slots);
  const folds = events.slice(0, events.indexOf(failed)).flatMap((keyed) =>
    keyed.slots.filter((slot) => slots.has(slot)).map((slot) => ({ keyed, slot }))
  );
  for (const slot of slots) {
    slot.load(slot.before);
    slot.left = 0;
  }
  for (const { slot } of folds) slot.left++;
  for (const { keyed, slot } of folds) foldOne(keyed, slot, plain, null);
}

/** Folds a page of events into a view. */

import { Emitter } from "./emit.ts";
import { Fault } from "./fault.ts";
import { type FilterCounts, PageFilters } from "./filters.ts";
import { meter } from "./meter.ts";
import type { Program } from "./program.ts";
import { clock, realNow } from "./realm/clock.ts";
import { reportEvent } from "./trace.ts";
import { PlainView, type View } from "./view.ts";

export interface Page {
  /** Each event's JSON, followed by a NUL, which JSON never has. */
  events: string;
  /** For each event, a bit for each filter whose attributes it passed. */
  masks: Uint8Array;
  /** Whether the `emit` rules apply to these events. */
  emits: boolean;
}

/** The result of a page. `Folded` in `results.py` describes the fields. */
export class Outcome {
  consumed = 0;
  folded = 0;
  last: number | null = null;
  steps = 0;
  fullChecks = 0;
  stall: Fault | null = null;
  /** Set once `consumed` is final. */
  filters!: FilterCounts;
  emissions: Emitter["emissions"] = [];
  /** The full check disagreed with the incremental one, so the page was folded without it. */
  disputed = false;
}

/** Stops early after `budget` milliseconds. The view is null if no event was folded. */
export function foldPage(
  program: Program,
  view: View,
  page: Page,
  budget: number,
): [Outcome, Uint8Array | null] {
  const outcome = foldEvents(program, view, page, page.masks.length, realNow() + budget);
  if (outcome.stall !== null) {
    // The fold at fault may have changed the view in place. So reload the view as it was before the
    // page, and fold the earlier events again.
    view.load(view.text);
    foldEvents(program, view, { ...page, emits: false }, outcome.consumed, Infinity);
  }
  if (outcome.folded === 0) return [outcome, null];
  const published = view.publish();
  if (published !== null) return [outcome, published];

  const plain = new PlainView(program.viewRule);
  plain.load(view.text);
  const redone = foldPage(program, plain, page, budget);
  redone[0].disputed = true;
  view.load(plain.text);
  return redone;
}

function foldEvents(
  program: Program,
  view: View,
  { events, masks, emits }: Page,
  count: number,
  deadline: number,
): Outcome {
  const outcome = new Outcome(), filters = new PageFilters(program, masks);
  const checksBefore = view.fullChecks, emitter = new Emitter(program.emitRules);
  let $view = emits ? view.current() : "";
  try {
    for (let index = 0, start = 0; index < count; index++) {
      if (program.trace === "events") reportEvent(index);
      const end = events.indexOf("\0", start);
      const json = events.slice(start, end), event = filters.take(index, json);
      start = end + 1;
      if (event !== null) {
        clock.time = event.time;
        view.accept(program.fold.call(view.lend(), event));
        const { steps } = meter;
        if (emits) {
          const $before = $view;
          $view = view.current();
          emitter.test(index, null, { $before, $view, $event: json, $key: "null" });
          emitter.accept();
        }
        outcome.folded++;
        outcome.last = index;
        outcome.steps += steps;
      }
      outcome.consumed++;
      if (emitter.full || realNow() >= deadline) break;
    }
  } catch (error) {
    if (!(error instanceof Fault)) throw error;
    outcome.stall = error.near(program.fold.line);
  }
  outcome.emissions = emitter.emissions;
  outcome.fullChecks = view.fullChecks - checksBefore;
  outcome.filters = filters.counts(outcome.consumed);
  return outcome;
}

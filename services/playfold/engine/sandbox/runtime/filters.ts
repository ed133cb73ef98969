/** Applies the schemas and `data` conditions of a document's filters, and counts their failures. */

import { Fault, MAX_ERROR_LENGTH, place, shorten } from "./fault.ts";
import { meter } from "./meter.ts";
import type { Program } from "./program.ts";
import { clock } from "./realm/clock.ts";
import { Choices, type Rule } from "./schema/rule.ts";
import { mismatch } from "./schema/validate.ts";

// Taken on import, before the lockdown removes it.
const ByteArray = Uint8Array;

export interface Event {
  time: string;
  data?: unknown;
}

/** `FilterFault` in `results.py` describes the fields. */
interface FilterFault {
  index: number;
  filter: number;
  error: string;
  line: number;
}

/** `FilterCounts` in `results.py` describes the fields. */
export interface FilterCounts {
  given: number[];
  threw: number[];
  errors: number;
  last: FilterFault | null;
  mismatched: number;
  last_mismatch: FilterFault | null;
}

/**
 * The filters, for one pass over a page.
 *
 * It records what happened to each event and adds up afterwards, because a page can end before
 * events that have already been filtered. Those come again in the next page, and count there.
 */
export class PageFilters {
  readonly #conditions: Program["filters"];
  readonly #schemas: Program["dataRules"];
  readonly #masks: Uint8Array;
  /** For each event, a bit for each filter whose schema or condition was given it. */
  readonly #given: Uint8Array;
  /** Every throw, in order. */
  readonly #faults: FilterFault[] = [];
  readonly #mismatches: FilterFault[] = [];

  constructor(program: Program, masks: Uint8Array) {
    this.#conditions = program.filters;
    this.#schemas = program.dataRules;
    this.#masks = masks;
    this.#given = new ByteArray(masks.length);
  }

  /** The event at this index, if a filter in its mask takes it. Throws a `Fault` at a limit. */
  take(index: number, json: string): Event | null {
    const conditions = this.#conditions, mask = this.#masks[index];
    let event: Event | null = null, mismatches: FilterFault[] | null = null, fits = false;
    for (let filter = 0; filter < conditions.length; filter++) {
      if ((mask >> filter & 1) === 0) continue;
      const condition = conditions[filter];
      event ??= JSON.parse(json) as Event;
      const schema = this.#schemas[filter];
      if (schema !== null) {
        const error = mismatchOf(schema.rule, event.data);
        if (error !== null) {
          (mismatches ??= []).push({ index, filter, error, line: schema.line });
          continue;
        }
        this.#given[index] |= 1 << filter;
        fits = true;
      }
      if (condition === null) return event;
      this.#given[index] |= 1 << filter;
      if (condition instanceof Choices) {
        if (condition.has(event.data)) return event;
        continue;
      }
      clock.time = event.time;
      let verdict;
      try {
        verdict = condition.call(event.data);
      } catch (fault) {
        if (meter.fault !== null || !(fault instanceof Fault)) throw fault;
        const { error, line } = fault;
        this.#faults.push({ index, filter, error, line: line ?? condition.line });
      }
      // The expression may have changed its copy.
      if (verdict !== false && verdict !== null && verdict !== undefined) return JSON.parse(json);
      event = null;
    }
    // Filters may describe different shapes of one type. Only an event with none of them is wrong.
    if (mismatches !== null && !fits) {
      for (const { filter } of mismatches) this.#given[index] |= 1 << filter;
      this.#mismatches.push(...mismatches);
    }
    return null;
  }

  /** The totals for the first `consumed` events. */
  counts(consumed: number): FilterCounts {
    const given = this.#conditions.map((condition, filter) => {
      if (condition === null && this.#schemas[filter] === null) return 0;
      let count = 0;
      for (let index = 0; index < consumed; index++) count += this.#given[index] >> filter & 1;
      return count;
    });
    const failed = given.map(() => 0);
    const [errors, last] = tally(this.#faults, consumed, failed);
    const [mismatched, lastMismatch] = tally(this.#mismatches, consumed, failed);
    return { given, threw: failed, errors, last, mismatched, last_mismatch: lastMismatch };
  }
}

/** How many consumed events have one of the faults, and the last. Adds each to its filter. */
function tally(faults: FilterFault[], consumed: number, byFilter: number[]) {
  let events = 0, last: FilterFault | null = null;
  for (const fault of faults) {
    if (fault.index >= consumed) break;
    byFilter[fault.filter]++;
    if (fault.index !== last?.index) events++;
    last = fault;
  }
  return [events, last] as const;
}

function mismatchOf(rule: Rule, data: unknown): string | null {
  if (data === undefined) return "The event has no data, and its filter has a schema";
  const found = mismatch(rule, data);
  return found && shorten(`${place("The data", found.path)} ${found.problem}`, MAX_ERROR_LENGTH);
}

/** One key's state while a page is being folded. */

import { barrier } from "./barrier.ts";
import type { Step } from "./emit.ts";
import { expiryOf, indexedState, NEVER, viewOf } from "./key_state.ts";
import { meter } from "./meter.ts";
import { conform, serialize, VIEW } from "./plain.ts";
import type { Program } from "./program.ts";
import { TrackedView } from "./view.ts";

/** Tracking a view costs more than checking it in full, unless it is folded this many times. */
const TRACK_FROM = 4;

/** Thrown when the full check disputes what the incremental one found. */
export const DISPUTE = Symbol("dispute");

export class Slot {
  /** The state before the page, and as of `close`. Empty for a key at `view.initial`. */
  before = "";
  after = "";
  /** How many of the page's events it has yet to fold. */
  left = 0;
  size = 0;
  /** The steps that its last fold took. */
  steps = 0;
  /** The view's JSON, which is out of date while the view is tracked. */
  #json = "";
  #tracked: TrackedView | null = null;
  #rank: number | null = null;
  #expiresAt = NEVER;
  #folded = false;
  #jsonBeforeFold = "";

  constructor(readonly program: Program, readonly key: string) {}

  /** What the `emit` rules see of its last fold, which must have been a plain one. */
  lastStep($event: string): Step {
    const { initial } = this.program.keying!, $key = JSON.stringify(this.key);
    return { $before: this.#jsonBeforeFold || initial, $view: this.#json || initial, $event, $key };
  }

  load(state: string): void {
    this.before = this.after = state;
    this.#restart(viewOf(state));
    this.#expiresAt = this.program.keying!.expiresMs === null ? NEVER : expiryOf(state);
    this.#folded = false;
  }

  /** `time` is when the event was appended. Throws a `Fault`, and then needs a `load`. */
  fold(event: unknown, time: number, plain: boolean): void {
    const { fold, keying, viewRule, viewShape } = this.program;
    const { initial, initialBytes, isInitial, rank, expiresMs } = keying!;
    if (expiresMs !== null) {
      if (time >= this.#expiresAt) this.#restart("");
      this.#expiresAt = time + expiresMs;
    }
    this.#jsonBeforeFold = this.#json;
    if (!plain && this.#tracked === null && this.left >= TRACK_FROM) {
      this.#tracked = new TrackedView(viewRule, viewShape);
      this.#tracked.load(this.#json || initial);
    }
    const tracked = this.#tracked;
    // The barrier tracks one view at a time. A successful fold leaves its entries valid.
    barrier.lost = tracked === null;
    const view = tracked ? tracked.lend() : JSON.parse(this.#json || initial);
    const result = fold.call(view, event, this.key);
    this.steps = meter.steps;
    if (tracked !== null) {
      this.size = tracked.accept(result);
    } else {
      this.#restart(serialize(result, VIEW));
      conform(result, viewRule, VIEW);
    }
    // Check for the initial view, and rank, after every fold. Doing so only at the end of a page
    // would make the outcome depend on where pages end.
    if (this.size <= initialBytes && isInitial.has(result)) this.#restart("");
    else if (rank) this.#rank = tracked ? rank.of(tracked.lend()) : rank.of(result, this.#json);
    this.#folded = true;
    if (--this.left === 0) this.close();
  }

  /** Brings `after` up to date. */
  close(): void {
    if (!this.#folded) return;
    this.#folded = false;
    if (this.#tracked !== null) {
      if (this.#tracked.publish() === null) throw DISPUTE;
      this.#json = this.#tracked.text;
      this.#tracked = null;
    }
    const { rank, expiresMs } = this.program.keying!;
    const isIndexed = this.#json !== "" && (rank !== null || expiresMs !== null);
    this.after = isIndexed ? indexedState(this.#json, this.#rank, this.#expiresAt) : this.#json;
  }

  #restart(json: string): void {
    this.#json = json;
    this.size = json.length;
    this.#tracked = null;
  }
}

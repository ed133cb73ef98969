/** The view in the sandbox's memory, checked either in full or incrementally after each fold. */

import { utf8 } from "../frames.ts";
import { barrier, entryOf } from "./barrier.ts";
import { Fault } from "./fault.ts";
import { settle, UNDECIDED } from "./incremental.ts";
import { type Scalar, scalarBytes } from "./json.ts";
import { conform, serialize, VIEW } from "./plain.ts";
import type { Rule } from "./schema/rule.ts";
import { Shape } from "./schema/shape.ts";

export interface View {
  /** The JSON that was last loaded or published. */
  readonly text: string;
  /** How many results have had the full check. */
  readonly fullChecks: number;
  load(text: string): void;
  /** The value for a fold to work on. */
  lend(): unknown;
  /** Makes a fold's result the view, or throws a `Fault` and then needs a `load`. */
  accept(result: unknown): void;
  /** The JSON of the last result that was accepted, or else of what was loaded. */
  current(): string;
  /** The view as UTF-8, or null if the full check disputes what the incremental one found. */
  publish(): Uint8Array | null;
  /** Runs an answer. Nothing that the answer writes reaches the view. */
  show<T>(read: (value: unknown) => T): T;
}

/** Makes a JSON round trip and a full check for every fold. It is the reference behaviour. */
export class PlainView implements View {
  text = "null";
  fullChecks = 0;
  #accepted = this.text;
  #copy: unknown;

  constructor(readonly rule: Rule | null) {}

  load(text: string): void {
    this.text = this.#accepted = text;
    this.#copy = undefined;
  }

  lend(): unknown {
    barrier.lost = true;
    const copy = this.#copy ?? JSON.parse(this.#accepted);
    this.#copy = undefined;
    return copy;
  }

  accept(result: unknown): void {
    this.fullChecks++;
    this.#accepted = serialize(result, VIEW);
    this.#copy = JSON.parse(this.#accepted);
    conform(this.#copy, this.rule, VIEW);
  }

  current(): string {
    return this.#accepted;
  }

  publish(): Uint8Array {
    return utf8(this.text = this.#accepted);
  }

  show<T>(read: (value: unknown) => T): T {
    return read(this.lend());
  }
}

/** Keeps one value from fold to fold, and checks only what changed in it. */
export class TrackedView implements View {
  text = "null";
  fullChecks = 0;
  readonly #shape: Shape;
  /** Undefined until the text is first needed as a value. */
  #value: unknown;
  #answersWrite = false;

  /** Views of one rule may share its shape, which is worked out as it is needed. */
  constructor(readonly rule: Rule | null, shape = Shape.of(rule)) {
    this.#shape = shape;
  }

  load(text: string): void {
    this.text = text;
    this.#value = undefined;
  }

  lend(): unknown {
    if (this.#value === undefined) this.#adopt(JSON.parse(this.text));
    return this.#value;
  }

  /** Also returns the length of its JSON, in bytes or in UTF-16 units, which are never more. */
  accept(result: unknown): number {
    const value = this.#value = settle(result, this.#shape);
    if (value !== UNDECIDED) return entryOf(value)?.bytes ?? scalarBytes(value as Scalar);
    this.fullChecks++;
    const text = serialize(result, VIEW);
    const copy = JSON.parse(text);
    conform(copy, this.rule, VIEW);
    this.#adopt(copy);
    return text.length;
  }

  current(): string {
    return this.#value === undefined ? this.text : serialize(this.#value, VIEW);
  }

  publish(): Uint8Array | null {
    const value = this.lend();
    let text;
    try {
      text = serialize(value, VIEW);
      conform(value, this.rule, VIEW);
    } catch (error) {
      if (error instanceof Fault) return null;
      throw error;
    }
    const bytes = utf8(text);
    if (bytes.length !== (entryOf(value)?.bytes ?? bytes.length)) return null;
    this.text = text;
    return bytes;
  }

  show<T>(read: (value: unknown) => T): T {
    if (this.#answersWrite) return read(JSON.parse(this.text));
    const value = this.lend();
    try {
      return read(value);
    } finally {
      if (barrier.lost || entryOf(value)?.changed) {
        this.#answersWrite = true;
        this.load(this.text);
      }
    }
  }

  #adopt(parsed: unknown): void {
    barrier.lost = false;
    const settled = settle(parsed, this.#shape, true);
    // A loaded view is not validated, so it may break a bound that the next fold restores.
    barrier.lost = settled === UNDECIDED;
    this.#value = barrier.lost ? JSON.parse(JSON.stringify(parsed)) : settled;
  }
}

/** Why a fold or an answer has no result. */

import type { Key } from "./json.ts";

export type Kind = "raised" | "work" | "unfit" | "size" | "schema";

export const MAX_ERROR_LENGTH = 1_000;
const MAX_POINTER_LENGTH = 400;

export class Fault {
  readonly error: string;
  /** In a keyed view, the key that was being folded. */
  key: string | null = null;

  constructor(readonly kind: Kind, error: string, readonly line: number | null = null) {
    this.error = shorten(error, MAX_ERROR_LENGTH);
  }

  /** The same fault, on this line unless it has one of its own. */
  near(line: number): Fault {
    return new Fault(this.kind, this.error, this.line ?? line);
  }

  /** The same fault, for this key of a keyed view. */
  of(key: string): Fault {
    return Object.assign(new Fault(this.kind, this.error, this.line), { key });
  }
}

/** Says where in a value something is, as a JSON pointer. */
export function place(noun: string, path: readonly Key[]): string {
  const steps = path.map((key) => {
    const step = String(key).slice(0, MAX_POINTER_LENGTH);
    return `/${step.replaceAll("~", "~0").replaceAll("/", "~1")}`;
  });
  return steps.length ? `${noun} at ${shorten(steps.join(""), MAX_POINTER_LENGTH)}` : noun;
}

export function shorten(text: string, length: number): string {
  return (text.length > length ? `${text.slice(0, length - 1)}…` : text).toWellFormed();
}

/** A number with commas. `toLocaleString` is not in the sandbox. */
export function withCommas(count: number): string {
  return String(count).replace(/\B(?=(\d{3})+$)/g, ",");
}

/** JSON values: their bounds, their size, and when two are equal. */

export type Scalar = null | boolean | number | string;
export type Json = Scalar | Json[] | { [key: string]: Json };

/** An index of an array or a key of an object. */
export type Key = string | number;
export type Container = Record<Key, unknown>;

export const MAX_VIEW_BYTES = 524_288;
export const MAX_OUTPUT_BYTES = 1_048_576;
export const MAX_NESTING = 512;

export function isContainer(value: unknown): value is Container {
  return typeof value === "object" && value !== null;
}

export function isScalar(value: unknown): value is Scalar {
  if (typeof value === "number") return Number.isFinite(value);
  return typeof value === "string" || typeof value === "boolean" || value === null;
}

/** What a message calls a value of the wrong type. */
export function kindOf(value: unknown): string {
  if (value === null || value === undefined) return String(value);
  if (isContainer(value)) return Array.isArray(value) ? "an array" : "an object";
  return `a ${typeof value}`;
}

/** Whether an object is an ordinary array or record, and not a `Date`, a `Map` or an instance. */
export function isPlain(value: object): boolean {
  const prototype = Object.getPrototypeOf(value);
  if (Array.isArray(value)) return prototype === Array.prototype;
  return prototype === Object.prototype || prototype === null;
}

/** The length in UTF-8 of `JSON.stringify(value)`. */
export function scalarBytes(value: Scalar): number {
  if (typeof value === "string") return stringBytes(value);
  if (typeof value === "number") return numberBytes(value);
  return value === false ? 5 : 4;
}

function numberBytes(value: number): number {
  if (value >>> 0 !== value) return String(value).length;
  let digits = 1;
  for (let bound = 10; value >= bound; bound *= 10) digits++;
  return digits;
}

/** Exact for any string that a view could hold. A longer one is not read, as that may copy it. */
export function stringBytes(text: string): number {
  const length = text.length;
  let bytes = length + 2;
  if (bytes > MAX_VIEW_BYTES) return bytes;
  for (let at = 0; at < length; at++) {
    const unit = text.charCodeAt(at);
    if (unit < 0x80) {
      if (unit === 0x22 || unit === 0x5c) bytes += 1;
      else if (unit < 0x20) bytes += unit >= 8 && unit <= 13 && unit !== 11 ? 1 : 5;
    } else if (unit < 0x800) {
      bytes += 1;
    } else if (unit < 0xd800 || unit > 0xdfff) {
      bytes += 2;
    } else if (text.codePointAt(at)! > 0xffff) {
      bytes += 2;
      at++;
    } else {
      bytes += 5; // A lone surrogate is written as an escape.
    }
  }
  return bytes;
}

/** A text that two values share exactly when they are equal, whatever the order of their keys. */
export function canonical(value: unknown): string {
  return write(value, (object) => Object.keys(object).sort());
}

/** `JSON.stringify` for a value known to fit, with no regard for `toJSON`. */
export function write(value: unknown, keysOf: (object: Container) => string[]): string {
  if (!isContainer(value)) return JSON.stringify(value);
  let members = "";
  if (Array.isArray(value)) {
    for (let at = 0; at < value.length; at++) members += `,${write(value[at], keysOf)}`;
    return `[${members.slice(1)}]`;
  }
  for (const key of keysOf(value)) {
    members += `,${JSON.stringify(key)}:${write(value[key], keysOf)}`;
  }
  return `{${members.slice(1)}}`;
}

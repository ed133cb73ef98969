/**
 * `console.log`. Under `playfold try` and `playfold test` it sends each line to the parent at once,
 * so that the line is shown even if the fold then kills its process. Otherwise it does nothing.
 *
 * Either way a fold can't tell: it takes no steps, throws nothing, and runs none of the user's
 * code.
 */

import { send } from "../frames.ts";
import { shorten } from "./fault.ts";
import { isContainer } from "./json.ts";

const MAX_LINES = 50;
const MAX_LINE_LENGTH = 1_000;
const MAX_DEPTH = 6;

let linesLeft = 0;

/** Call it before each request. */
export function allowLogs(allowed: boolean): void {
  linesLeft = allowed ? MAX_LINES + 1 : 0;
}

const log = (...values: unknown[]): void => {
  if (linesLeft === 0) return;
  try {
    const line = --linesLeft === 0
      ? `… and more: at most ${MAX_LINES} lines are shown`
      : join(values);
    send(["log", shorten(line, MAX_LINE_LENGTH)]);
  } catch {
    // An object that only pretends to be a date or a map, or a full stack.
  }
};

export const console = { log, info: log, warn: log, error: log, debug: log };

function join(values: unknown[]): string {
  let room = MAX_LINE_LENGTH;
  const show = (value: unknown, depth: number): string => {
    if (--room < 0 || depth > MAX_DEPTH) return "…";
    if (typeof value === "string") {
      const text = value.slice(0, MAX_LINE_LENGTH + 1);
      return depth === 0 ? text : JSON.stringify(text);
    }
    if (!isContainer(value)) return typeof value === "function" ? "a function" : String(value);
    const below = (part: unknown) => show(part, depth + 1);
    const few = <T>(parts: Iterator<T>) => Iterator.from(parts).take(Math.max(room, 1)).toArray();
    if (value instanceof Date) return String(new Date(Date.prototype.getTime.call(value)).toJSON());
    if (value instanceof Error) return `Error: ${below(value.message)}`;
    if (value instanceof Map) return `Map ${below(few(Map.prototype.entries.call(value)))}`;
    if (value instanceof Set) return `Set ${below(few(Set.prototype.values.call(value)))}`;
    if (Array.isArray(value)) {
      return `[${few(Array.prototype.values.call(value)).map(below).join(", ")}]`;
    }
    const members = few(Object.keys(value).values()).map((key) =>
      `${below(key)}: ${below(value[key])}`
    );
    return `{${members.join(", ")}}`;
  };
  return values.slice(0, room).map((value) => show(value, 0)).join(" ");
}

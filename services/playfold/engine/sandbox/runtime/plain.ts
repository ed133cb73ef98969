/** The full check of a value: that JSON can carry it, that it is small enough, that it conforms. */

import { Fault, place, withCommas } from "./fault.ts";
import { type Container, isContainer, isPlain, isScalar, type Key } from "./json.ts";
import { MAX_NESTING, MAX_OUTPUT_BYTES, MAX_VIEW_BYTES, write } from "./json.ts";
import { utf8 } from "../frames.ts";
import type { Rule } from "./schema/rule.ts";
import { mismatch } from "./schema/validate.ts";

/** What is being checked. */
export interface Subject {
  noun: string;
  schema: string;
  maxBytes: number;
}

export const VIEW = { noun: "The view", schema: "view.schema", maxBytes: MAX_VIEW_BYTES };
export const OUTPUT = { noun: "The output", schema: "output.schema", maxBytes: MAX_OUTPUT_BYTES };

/** The JSON text of a value. Throws `unfit` or else `size`, and runs none of the user's code. */
export function serialize(value: unknown, subject: Subject): string {
  const { noun, maxBytes } = subject;
  const walk = new JsonWalk(subject);
  walk.visit(value);
  if (walk.leastBytes <= maxBytes) {
    const text = walk.hasToJson ? write(value, Object.keys) : JSON.stringify(value);
    if (text.length * 3 <= maxBytes || utf8(text).length <= maxBytes) return text;
  }
  throw new Fault("size", `${noun} is more than ${withCommas(maxBytes)} bytes of JSON`);
}

/** Throws `schema` unless the value, which JSON must be able to carry, satisfies the rule. */
export function conform(value: unknown, rule: Rule | null, subject: Subject): void {
  const found = rule && mismatch(rule, value);
  if (!found) return;
  const where = place(subject.noun, found.path);
  throw new Fault("schema", `${where} breaks ${subject.schema}: it ${found.problem}`);
}

/** One walk over a value, which throws at the first thing in it that JSON can't carry. */
class JsonWalk {
  leastBytes = 0;
  /** A `toJSON` that JSON drops, such as an array's, would still be called by `JSON.stringify`. */
  hasToJson = false;

  readonly #path: Key[] = [];
  readonly #ancestors: Container[] = [];
  /**
   * Caches each container's height once the value is known to be too large. With shared parts, the
   * walk could otherwise take exponential time.
   */
  #heights: Map<Container, number> | null = null;

  constructor(readonly subject: Subject) {}

  /** Returns how deep containers nest in the value. */
  visit(value: unknown, depth = 0): number {
    this.leastBytes += typeof value === "string" ? value.length + 2 : 1;
    if (isScalar(value)) return 0;
    if (!isContainer(value) || !isPlain(value)) throw this.#unfit(depth, describe(value));
    if (depth === MAX_NESTING) throw this.#tooDeep();

    if (this.leastBytes > this.subject.maxBytes) this.#heights ??= new Map();
    const known = this.#heights?.get(value);
    if (known !== undefined && depth + known <= MAX_NESTING) return known;

    this.#ancestors[depth] = value;
    if (typeof value.toJSON === "function") this.hasToJson = true;
    const height = 1 + this.#members(value, depth);
    this.#heights?.set(value, height);
    return height;
  }

  #members(value: Container, depth: number): number {
    let height = 0;
    if (Array.isArray(value)) {
      for (let at = 0; at < value.length; at++) {
        this.#path[depth] = at;
        if (value[at] === undefined && !(at in value)) {
          throw this.#unfit(depth + 1, "a hole in an array");
        }
        height = Math.max(height, this.visit(value[at], depth + 1));
      }
    } else {
      for (const key of Object.keys(value)) {
        this.#path[depth] = key;
        this.leastBytes += key.length;
        height = Math.max(height, this.visit(value[key], depth + 1));
      }
    }
    return height;
  }

  #tooDeep(): Fault {
    const repeat = this.#ancestors.findIndex((node, at, all) => all.indexOf(node) < at);
    if (repeat >= 0) return this.#unfit(repeat, "a cycle");
    return new Fault("unfit", `${this.subject.noun} nests more than ${MAX_NESTING} deep`);
  }

  #unfit(depth: number, what: string): Fault {
    const where = place(this.subject.noun, this.#path.slice(0, depth));
    return new Fault("unfit", `${where} is ${what}, which JSON can't carry`);
  }
}

function describe(value: unknown): string {
  if (value === undefined || typeof value === "number") return String(value);
  if (!isContainer(value)) return `a ${typeof value}`;
  const name: unknown = Object.getPrototypeOf(value)?.constructor?.name;
  const named = typeof name === "string" && name !== "" && name !== "Object";
  return named ? `an instance of ${name}` : "an object with a prototype of its own";
}

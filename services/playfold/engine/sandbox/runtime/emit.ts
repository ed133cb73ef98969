/** Tests a document's `emit` rules after a fold, and collects what they give. */

import { Fault } from "./fault.ts";
import { kindOf } from "./json.ts";
import { serialize } from "./plain.ts";
import type { Callable } from "./program.ts";

const DATA = { noun: "The data to emit", schema: "", maxBytes: 262_144 };
/** What one event emits, over all its keys and rules, must fit in the heap and in a transaction. */
const MAX_EVENT_MIB = 4;
/** A page ends once it has emitted this much, counting some for each event's attributes. */
const PAGE_WEIGHT = 1 << 20, ATTRIBUTES_WEIGHT = 400;

export type Variable = "$before" | "$view" | "$event" | "$key";

/** One fold, as the JSON of each variable. */
export type Step = Record<Variable, string>;

/** A rule's `when` or `data`, and the variables that it mentions. */
export interface RuleExpression {
  code: Callable;
  variables: Variable[];
}

export interface EmitRule {
  when: RuleExpression;
  data: RuleExpression | null;
}

/** `Emission` in `results.py` describes the fields. */
interface Emission {
  index: number;
  rule: number;
  key: string | null;
  data: string | null;
}

/** What a page emits. An event's emissions count only once all of its folds have succeeded. */
export class Emitter {
  readonly emissions: Emission[] = [];
  #weight = 0;
  #pending: Emission[] = [];
  #pendingLength = 0;

  constructor(readonly rules: EmitRule[]) {}

  get full(): boolean {
    return this.#weight >= PAGE_WEIGHT;
  }

  /** Tests each rule on one fold of the event at this index. Throws a `Fault`. */
  test(index: number, key: string | null, step: Step): void {
    this.rules.forEach(({ when, data }, rule) => {
      if (!holds(when, step)) return;
      const json = data && dataOf(data, step);
      this.#pending.push({ index, rule, key, data: json });
      if ((this.#pendingLength += json?.length ?? 0) > MAX_EVENT_MIB << 20) {
        const error = `The data that the event emits is more than ${MAX_EVENT_MIB} MiB together`;
        throw new Fault("size", error, when.code.line);
      }
    });
  }

  /** Keeps what the current event has emitted. */
  accept(): void {
    for (const emission of this.#pending) this.emissions.push(emission);
    this.#weight += this.#pendingLength + this.#pending.length * ATTRIBUTES_WEIGHT;
    this.discard();
  }

  discard(): void {
    this.#pending = [];
    this.#pendingLength = 0;
  }
}

function holds(when: RuleExpression, step: Step): boolean {
  const verdict = evaluate(when, step) ?? false;
  if (typeof verdict === "boolean") return verdict;
  throw new Fault("unfit", `when gave ${kindOf(verdict)}, and not true or false`, when.code.line);
}

function dataOf(data: RuleExpression, step: Step): string {
  try {
    return serialize(evaluate(data, step), DATA);
  } catch (error) {
    throw error instanceof Fault ? error.near(data.code.line) : error;
  }
}

/** Each expression gets copies, since it may change what it is given. */
function evaluate({ code, variables }: RuleExpression, step: Step): unknown {
  return code.call(variables.map((name) => JSON.parse(step[name])));
}

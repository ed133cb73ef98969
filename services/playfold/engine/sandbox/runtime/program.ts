/** A compiled recall function, ready to be called under the meter. */

import { utf8 } from "../frames.ts";
import { loseTrack, touch } from "./barrier.ts";
import { spread } from "./dictionary.ts";
import type { EmitRule, Variable } from "./emit.ts";
import { forgetThrows, type Lines, MODULE, raised, thrown } from "./errors.ts";
import { Fault } from "./fault.ts";
import { LOOKUP_HOOKS } from "./own_keys.ts";
import { caught, enter, leave, meter, nested, resetMeter, step } from "./meter.ts";
import { Rank } from "./rank.ts";
import { deepFreeze } from "./realm/freezing.ts";
import { assign } from "./realm/mutators.ts";
import { Choices, type Keywords, link, type Rule } from "./schema/rule.ts";
import { Shape } from "./schema/shape.ts";
import { reportLine, type Trace } from "./trace.ts";

/** What the compiler makes of a module: its code, or why it has none. */
export type Unit =
  | { code: string; lines: Lines; functions: Record<string, number>; prefix: string; logs: boolean }
  | { refusal: string; line: number };

/** What `compilation.py` sends. */
export interface Definition {
  module: Unit;
  filters: (null | { equals: string } | { test: Unit })[];
  dataSchemas: (null | { rules: (Keywords | boolean)[]; line: number })[];
  viewSchema: (Keywords | boolean)[] | null;
  outputSchema: (Keywords | boolean)[] | null;
  keying: null | {
    ofEvent: Unit;
    several: boolean;
    onlyReads: boolean;
    ofInput: Unit;
    rank: { expression: Unit; path: string[] | null } | null;
    expiresMs: number | null;
    initial: string;
  };
  lookups: string[];
  emit: { when: RuleUnit; data: RuleUnit | null }[];
}

interface RuleUnit {
  unit: Unit;
  variables: Variable[];
}

/** The runtime's functions that instrumented code calls. */
const HOOKS = {
  ...{ step, enter, leave, nested, caught, thrown, touch, loseTrack, spread, assign },
  ...LOOKUP_HOOKS,
  /**
   * Called for `extends`. A base class's constructor can return a part of the view, which field
   * initialisers or `Symbol.species` would then write to without the barrier.
   */
  base(parent: unknown): unknown {
    if (parent !== Error) loseTrack();
    return parent;
  },
};
export type Hook = keyof typeof HOOKS | "at";

type Exported = (first: unknown, second?: unknown, key?: string) => unknown;

const evaluate = eval;

/** One function of a module. */
export class Callable {
  readonly line: number;
  readonly #run: Exported | Fault;
  readonly #lines: Lines = [];
  readonly #prefix: string = "";

  constructor(unit: Unit, name: string, trace: Trace) {
    if ("refusal" in unit) {
      this.line = unit.line;
      this.#run = new Fault("raised", unit.refusal, unit.line);
      return;
    }
    this.line = unit.functions[name];
    this.#lines = unit.lines;
    this.#prefix = unit.prefix;
    try {
      const instantiate = evaluate(`${unit.code}\n//# sourceURL=${MODULE}`);
      const functions = instantiate({ ...HOOKS, at: trace === "lines" ? reportLine : null });
      deepFreeze([functions]);
      this.#run = functions[name];
    } catch (error) {
      // TypeScript lets through a few things that are not JavaScript.
      this.#run = raised(error, unit.lines, unit.prefix).near(this.line);
    }
  }

  /** Returns what the function does, or throws a `Fault`. */
  call(first: unknown, second?: unknown, key?: string): unknown {
    const run = this.#run;
    resetMeter();
    forgetThrows();
    if (typeof run !== "function") throw (meter.fault = run);
    let result;
    try {
      result = key === undefined ? run(first, second) : run(first, second, key);
    } catch (error) {
      caught(error);
      throw (meter.fault ?? raised(error, this.#lines, this.#prefix)).near(this.line);
    }
    if (meter.fault !== null) throw meter.fault.near(this.line);
    return result;
  }
}

/** What a keyed view adds to a program. */
export class Keying {
  readonly ofEvent: Callable;
  /** `ofEvent` is `view.keys`, which gives an array. */
  readonly several: boolean;
  readonly ofInput: Callable;
  readonly rank: Rank | null;
  readonly expiresMs: number | null;
  /** `ofEvent` can't change the event, so the fold may be given the same copy. */
  readonly onlyReads: boolean;
  readonly initial: string;
  readonly initialBytes: number;
  readonly isInitial: Choices;

  constructor(keying: NonNullable<Definition["keying"]>, trace: Trace) {
    this.ofEvent = new Callable(keying.ofEvent, "test", trace);
    this.ofInput = new Callable(keying.ofInput, "test", trace);
    this.several = keying.several;
    this.rank = keying.rank &&
      new Rank(new Callable(keying.rank.expression, "test", trace), keying.rank.path);
    this.expiresMs = keying.expiresMs;
    this.onlyReads = keying.onlyReads;
    this.initial = JSON.stringify(JSON.parse(keying.initial));
    this.initialBytes = utf8(this.initial).length;
    this.isInitial = new Choices([JSON.parse(this.initial)]);
  }
}

export class Program {
  readonly fold: Callable;
  readonly answer: Callable | null;
  readonly migrate: Callable | null;
  /** For each filter, what it asks of `data`. */
  readonly filters: (null | Choices | Callable)[];
  readonly dataRules: (null | { rule: Rule; line: number })[];
  readonly viewRule: Rule | null;
  readonly viewShape: Shape;
  readonly outputRule: Rule | null;
  readonly keying: Keying | null;
  /** The functions that `answer` may look into. */
  readonly lookups: string[];
  readonly emitRules: EmitRule[];

  constructor(definition: Definition, readonly trace: Trace) {
    const { module, filters, viewSchema, outputSchema, keying } = definition;
    const optional = (name: string) =>
      "refusal" in module || Object.hasOwn(module.functions, name)
        ? new Callable(module, name, trace)
        : null;
    this.fold = new Callable(module, "fold", trace);
    this.answer = optional("answer");
    this.migrate = optional("migrate");
    this.filters = filters.map((filter) => {
      if (filter === null) return null;
      if ("equals" in filter) return new Choices([JSON.parse(filter.equals)]);
      return new Callable(filter.test, "test", trace);
    });
    this.dataRules = definition.dataSchemas.map((one) =>
      one && { rule: link(one.rules), line: one.line }
    );
    this.viewRule = viewSchema && link(viewSchema);
    this.viewShape = Shape.of(this.viewRule);
    this.outputRule = outputSchema && link(outputSchema);
    this.keying = keying && new Keying(keying, trace);
    this.lookups = definition.lookups;
    const expression = ({ unit, variables }: RuleUnit) => (
      { code: new Callable(unit, "test", trace), variables }
    );
    this.emitRules = definition.emit.map(({ when, data }) => (
      { when: expression(when), data: data && expression(data) }
    ));
  }
}

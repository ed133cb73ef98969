/**
 * Removes every nondeterministic built-in and freezes the rest, so a fold can keep no state.
 *
 * The runtime shares the realm, so a module that needs something removed here takes it on import.
 */

import { loseTrack, touch } from "../barrier.ts";
import { console } from "../console.ts";
import { useDictionaries } from "../dictionary.ts";
import { addLookupKeys } from "../own_keys.ts";
import { nested } from "../meter.ts";
import { lookup } from "../other_views.ts";
import { fixTheClock } from "./clock.ts";
import { deepFreeze, restoreSpeed } from "./freezing.ts";
import { guardMutators } from "./mutators.ts";
import { replace } from "./patch.ts";
import { pinSorting } from "./sorting.ts";

const ERRORS = [
  ...["Error", "AggregateError", "EvalError", "RangeError", "ReferenceError", "SyntaxError"],
  ...["TypeError", "URIError"],
];
const GLOBALS = new Set([
  ...["undefined", "NaN", "Infinity", "isFinite", "isNaN", "parseFloat", "parseInt"],
  ...["decodeURI", "decodeURIComponent", "encodeURI", "encodeURIComponent", "escape", "unescape"],
  ...["Object", "Array", "Boolean", "Number", "BigInt", "String", "Symbol", "RegExp", "Date"],
  ...["JSON", "Math", "Map", "Set", "WeakMap", "WeakSet", "Iterator", ...ERRORS],
  ...["console", "lookup"],
]);

const globals = globalThis as unknown as Record<string, { prototype: object }>;
const { defineProperty, getOwnPropertyDescriptor, getPrototypeOf, setPrototypeOf } = Object;
const { apply, deleteProperty, ownKeys } = Reflect;
const GeneratorFunction = getPrototypeOf(function* () {});

export function lockDown(): void {
  hideSourceCode();
  meterGenerators();
  fixTheClock();
  pinSorting();
  guardMutators();
  useDictionaries();
  removeMembers();
  for (const owner of [Object, ...ERRORS.map((name) => globals[name])]) {
    allowOverrides(owner.prototype);
  }
  // The native setters of these two would write past the barrier.
  for (const key of ["constructor", Symbol.toStringTag]) {
    defineProperty(Iterator.prototype, key, { set: ownKeySetter(key) });
  }
  addLookupKeys();
  replace(globalThis, { console, lookup });
  removeGlobals();
  deepFreeze([globals, ...unnamedBuiltIns()]);
  restoreSpeed([Object, Array, Date, Math, JSON, String.prototype, Number.prototype]);
}

function removeGlobals(): void {
  setPrototypeOf(globals, null);
  for (const key of ownKeys(globals) as string[]) {
    // Deleting Deno's `queueMicrotask` uncovers V8's.
    while (!GLOBALS.has(key) && key in globals) delete globals[key];
  }
}

function removeMembers(): void {
  const remove = (owner: object, unwanted: RegExp) => {
    for (const key of ownKeys(owner)) {
      if (typeof key === "string" && unwanted.test(key)) deleteProperty(owner, key);
    }
  };
  remove(Object, /^(definePropert|setPrototypeOf)/);
  remove(Object.prototype, /^__(define|lookup)/);
  remove(Array, /^fromAsync$/);
  remove(Math, /^random$/);
  remove(JSON, /rawJSON$/i);
  remove(Error, /^captureStackTrace$/);
  // These remember the last match, from one fold to the next.
  remove(RegExp, /^(\$.|input|last(Match|Paren)|(left|right)Context)$/);
  for (const type of [Array, BigInt, Date, Number, String]) {
    remove(type.prototype, /locale|Temporal/i);
  }
}

/** A function's constructor would compile unmetered code, and its text would show the metering. */
function hideSourceCode(): void {
  for (const prototype of [Function.prototype, GeneratorFunction]) {
    replace(prototype, {
      constructor: function Function() {
        throw new TypeError("Code can't be made from text");
      },
    });
  }
  replace(Function.prototype, { toString: () => "function () { [native code] }" });
}

/** A generator is a nested call while it runs, and not while it is suspended. */
function meterGenerators(): void {
  const { prototype } = GeneratorFunction;
  for (const name of ["next", "return", "throw"]) {
    const resume = prototype[name];
    replace(prototype, {
      [name](value: unknown) {
        return nested(null, () => apply(resume, this, [value]));
      },
    });
  }
}

/** Without this, a frozen `Object.prototype.constructor` makes `view.constructor = 1` throw. */
function allowOverrides(prototype: object): void {
  for (const key of ownKeys(prototype)) {
    const value = (prototype as Record<PropertyKey, unknown>)[key];
    const get = key !== "__proto__" ? () => value : function (this: object) {
      return getPrototypeOf(this);
    };
    defineProperty(prototype, key, { get, set: ownKeySetter(key) });
  }
}

function ownKeySetter(key: PropertyKey): (value: unknown) => void {
  return function (this: object, value: unknown) {
    // An array's own `constructor` would choose the object that `map` and the like write to.
    if (Array.isArray(this)) loseTrack();
    const property = { value, writable: true, enumerable: true, configurable: true };
    defineProperty(touch(this, key), key, property);
  };
}

/** The prototypes that only syntax or a call leads to. */
function unnamedBuiltIns(): unknown[] {
  const iterators = [
    [].values(),
    new Map().values(),
    new Set().values(),
    ""[Symbol.iterator](),
    "".matchAll(/(?:)/g),
    [].values().drop(0),
    Iterator.from({ next: () => ({ done: true, value: undefined }) }),
  ];
  const strictArguments = (function () {
    return arguments;
  })();
  const stack = getOwnPropertyDescriptor(new Error(), "stack")!;
  return [GeneratorFunction, strictArguments, stack.get, stack.set, ...iterators];
}

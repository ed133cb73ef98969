/**
 * Makes `data[key]` ignore what JSON data only inherits, such as `constructor`.
 *
 * `compiler/own_keys.ts` adds the calls. Objects, arrays, strings, numbers and booleans are data.
 * Anything else, such as a `Map` or a class instance, keeps the rules of JavaScript.
 */

import { touch } from "./barrier.ts";
import { isContainer, isPlain } from "./json.ts";

const { create, defineProperty, getOwnPropertyNames, hasOwn } = Object;
const { apply, ownKeys } = Reflect;

/** Every name that data can inherit. Nearly all keys are not in it, and need no further check. */
const INHERITED = new Set(
  [Object, Array, String, Number, Boolean].flatMap((type) => getOwnPropertyNames(type.prototype)),
);

/** A key that nothing has. */
const ABSENT = Symbol("absent");
/** Keys of `Object.prototype`: a second name for `hasOwnProperty`, and a getter that sets `probed`. */
const HAS_OWN = Symbol("hasOwnProperty"), PROBE = Symbol("probe");

let probed: unknown;

/** Objects that fail on every read exactly as `null` and `undefined` do. */
const [LIKE_NULL, LIKE_UNDEFINED] = [null, undefined].map((nothing) =>
  new Proxy(create(null), { get: (_, key) => nothing![key] })
);

export function addLookupKeys(): void {
  defineProperty(Object.prototype, HAS_OWN, { value: Object.prototype.hasOwnProperty });
  defineProperty(Object.prototype, PROBE, {
    get() {
      probed = this;
      return undefined;
    },
  });
}

/** Converts an object that is used as a key, so that its `toString` runs only once. */
function toKey(key: unknown): unknown {
  const isObject = isContainer(key) || typeof key === "function";
  return isObject ? ownKeys({ [key as never]: 0 })[0] : key;
}

/** Whether the owner is data that has this key only by inheritance. */
function isHidden(owner: unknown, key: unknown): key is string {
  if (typeof key !== "string" || !INHERITED.has(key)) return false;
  if (owner === null || owner === undefined || typeof owner === "function") return false;
  if (isContainer(owner) && !isPlain(owner)) return false;
  return key in Object(owner) && !hasOwn(owner, key);
}

/** The key to read in place of `given`. */
function ownKey(owner: unknown, given: unknown): unknown {
  const key = toKey(given);
  return isHidden(owner, key) ? ABSENT : key;
}

export const LOOKUP_HOOKS = {
  toKey,
  ownKey,

  /** The key to call. `list[name](…)` can only mean a method, and `table[name](…)` a member. */
  methodKey(owner: unknown, given: unknown): unknown {
    return isContainer(owner) && !Array.isArray(owner) ? ownKey(owner, given) : given;
  },

  /** The key to call for `owner.hasOwnProperty(…)`, even if the data has a member of that name. */
  hasOwnKey(owner: unknown): PropertyKey {
    const isShadowed = isContainer(owner) && typeof owner.hasOwnProperty !== "function";
    return isShadowed && HAS_OWN in owner ? HAS_OWN : "hasOwnProperty";
  },

  /** `given in owner` */
  has(given: unknown, owner: object): boolean {
    const key = toKey(given);
    return key as PropertyKey in owner && !isHidden(owner, key);
  },

  /** `touch`, for an operator that reads the member before it writes, such as `??=` or `++`. */
  update(owner: Record<string, unknown>, key: unknown): unknown {
    touch(owner, key);
    if (!isHidden(owner, key)) return owner;
    return defineProperty({}, key, { get: () => undefined, set: (value) => owner[key] = value });
  },

  /**
   * A key for a pattern to read, after which `probed` gives the value being destructured. It gives
   * undefined for an object with no prototype, which has nothing to hide.
   */
  probe(): symbol {
    probed = undefined;
    return PROBE;
  },
  probed: (): unknown => probed,

  /** Makes null and undefined still throw where the compiler, and not the user, has put a `?.`. */
  required(value: unknown): unknown {
    return value ?? (value === null ? LIKE_NULL : LIKE_UNDEFINED);
  },

  /** A method together with its `this`, or the null or undefined that is in its place. */
  bound(owner: unknown, method: (() => unknown) | null | undefined): unknown {
    return typeof method !== "function"
      ? method
      : (...args: unknown[]) => apply(method, owner, args);
  },
};

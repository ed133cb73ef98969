/** The schema keywords that check a value by themselves, with no subschema. */

import { shorten } from "../fault.ts";
import { canonical, type Container, isContainer } from "../json.ts";
import { type Rule, typeBit } from "./rule.ts";

/**
 * Says what is wrong, as words to follow "it", or returns null. `count` is the number of a
 * container's members. Pass an object's `names` if it may have members that JSON would drop, such
 * as the `length` of `arguments`.
 */
export function problem(
  rule: Rule,
  value: unknown,
  count: number,
  names: string[] | null = null,
): string | null {
  if ((rule.types & typeBit(value)) === 0) {
    if (rule.types === 0) return "is not allowed there";
    return `is ${show(value)}, not of type ${rule.typeNames.join(" or ")}`;
  }
  if (rule.choices !== null && !rule.choices.has(value)) {
    return `is ${show(value)}, not one of ${shorten(JSON.stringify(rule.choices.values), 200)}`;
  }
  if (typeof value === "string") return stringProblem(rule, value);
  if (typeof value === "number") return numberProblem(rule, value);
  if (Array.isArray(value)) return arrayProblem(rule, value);
  return isContainer(value) ? objectProblem(rule, value, count, names) : null;
}

function numberProblem(rule: Rule, value: number): string | null {
  if (value < rule.minimum) return `is ${value}, below the minimum of ${rule.minimum}`;
  if (value > rule.maximum) return `is ${value}, above the maximum of ${rule.maximum}`;
  if (value <= rule.exclusiveMinimum) return `is ${value}, not above ${rule.exclusiveMinimum}`;
  if (value >= rule.exclusiveMaximum) return `is ${value}, not below ${rule.exclusiveMaximum}`;
  if (rule.multipleOf !== null && !isMultiple(value, rule.multipleOf)) {
    return `is ${value}, not a multiple of ${rule.multipleOf}`;
  }
  return null;
}

/** Compares the decimals that JSON writes, so that 19.99 is a multiple of 0.01. */
function isMultiple(value: number, unit: number): boolean {
  if (Number.isSafeInteger(value) && Number.isSafeInteger(unit)) return value % unit === 0;
  const [a, b] = [decimal(value), decimal(unit)];
  const least = Math.min(a.exponent, b.exponent);
  const scaled = ({ digits, exponent }: typeof a) => digits * 10n ** BigInt(exponent - least);
  return scaled(a) % scaled(b) === 0n;
}

function decimal(value: number): { digits: bigint; exponent: number } {
  const [mantissa, exponent] = value.toExponential().split("e");
  const [whole, fraction = ""] = mantissa.split(".");
  return { digits: BigInt(whole + fraction), exponent: Number(exponent) - fraction.length };
}

function stringProblem(rule: Rule, text: string): string | null {
  // A character is one or two code units, so most texts need no counting.
  if (text.length > rule.maxLength || text.length < 2 * rule.minLength) {
    const length = [...text].length;
    if (length > rule.maxLength) return `has ${length} characters; maxLength is ${rule.maxLength}`;
    if (length < rule.minLength) return `has ${length} characters; minLength is ${rule.minLength}`;
  }
  if (rule.pattern !== null && !rule.pattern.test(text)) {
    return `is ${show(text)}, which doesn't match the pattern ${rule.pattern.source}`;
  }
  if (rule.format !== null && !rule.format.test(text)) {
    return `is ${show(text)}, not in the format ${rule.format.name}`;
  }
  return null;
}

function arrayProblem(rule: Rule, items: unknown[]): string | null {
  const count = items.length;
  if (count > rule.maxItems) return `has ${count} items; maxItems is ${rule.maxItems}`;
  if (count < rule.minItems) return `has ${count} items; minItems is ${rule.minItems}`;
  if (rule.uniqueItems && new Set(items.map(canonical)).size < count) {
    return "has the same item twice, against uniqueItems";
  }
  return null;
}

function objectProblem(
  rule: Rule,
  object: Container,
  count: number,
  names: string[] | null,
): string | null {
  const { maxProperties, minProperties, required, dependentRequired } = rule;
  if (count > maxProperties) return `has ${count} properties; maxProperties is ${maxProperties}`;
  if (count < minProperties) return `has ${count} properties; minProperties is ${minProperties}`;
  for (let at = 0; at < required.length; at++) {
    if (!has(object, names, required[at])) return `lacks the required ${show(required[at])}`;
  }
  for (let at = 0; at < dependentRequired.length; at++) {
    const [name, needs] = dependentRequired[at];
    if (!has(object, names, name)) continue;
    const lacking = needs.find((needed) => !has(object, names, needed));
    if (lacking !== undefined) return `has ${show(name)} without ${show(lacking)}`;
  }
  return null;
}

function has(object: Container, names: string[] | null, name: string): boolean {
  return names === null ? Object.hasOwn(object, name) : names.includes(name);
}

function show(value: unknown): string {
  if (isContainer(value)) return Array.isArray(value) ? "an array" : "an object";
  return JSON.stringify(typeof value === "string" ? shorten(value, 60) : value);
}

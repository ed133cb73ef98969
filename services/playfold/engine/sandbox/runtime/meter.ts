/**
 * Counts steps and nested calls, so that a runaway fold stops at the same point on every machine.
 *
 * Once a limit is passed every further step throws, so catching the error buys nothing.
 */

import { Fault, withCommas } from "./fault.ts";

const MAX_STEPS = 5_000_000;
const MAX_CALL_DEPTH = 2_000;

const TOO_LONG = `The code took more than ${withCommas(MAX_STEPS)} steps (calls and loop turns)`;
const TOO_DEEP = `The code went more than ${withCommas(MAX_CALL_DEPTH)} calls deep`;

export const meter = { steps: 0, depth: 0, fault: null as Fault | null };

export function resetMeter(): void {
  meter.steps = 0;
  meter.depth = 0;
  meter.fault = null;
}

export function step(line: number): void {
  if (++meter.steps > MAX_STEPS) stop("work", TOO_LONG, line);
}

/** Counts the start of a call. Unless this throws, the caller must call `leave`. */
export function enter(line: number): void {
  step(line);
  descend(line);
}

export function leave(): void {
  meter.depth--;
}

/** Runs code that can recurse without entering a function's body: one level, and no step. */
export function nested<T>(line: number | null, run: () => T): T {
  descend(line);
  try {
    return run();
  } finally {
    leave();
  }
}

/**
 * Sees every error before a fold can catch it. Built-ins can still overflow V8's own stack, at a
 * depth that varies from run to run, so a fold must not be able to carry on from there.
 */
export function caught(error: unknown): unknown {
  if (error instanceof RangeError && error.message === "Maximum call stack size exceeded") {
    exhaust("raised", TOO_DEEP, null);
  }
  return error;
}

function descend(line: number | null): void {
  if (meter.depth === MAX_CALL_DEPTH) stop("raised", TOO_DEEP, line);
  meter.depth++;
}

/** Ends the call with a fault, which catching the error does not undo. */
export function stop(kind: "work" | "raised", error: string, line: number | null): never {
  exhaust(kind, error, line);
  throw error;
}

function exhaust(kind: "work" | "raised", error: string, line: number | null): void {
  meter.fault ??= new Fault(kind, error, line);
  meter.steps = MAX_STEPS;
}

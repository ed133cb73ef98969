/**
 * The sandbox process. It holds a program and a view for each key, and serves `worker.py`.
 *
 * A request is a JSON command and then its payloads. A reply is "done", a JSON outcome and its
 * payloads. A view is sent only when the sandbox doesn't hold it, and is otherwise empty.
 */

import { type Part, serve, text } from "../frames.ts";
import { answer, eachInput, inputKey } from "./answer.ts";
import { barrier } from "./barrier.ts";
import { allowLogs } from "./console.ts";
import { hideStacks } from "./errors.ts";
import { foldKeyedPage } from "./keyed.ts";
import { migrated } from "./migrate.ts";
import { foldPage } from "./page.ts";
import { Program } from "./program.ts";
import { lockDown } from "./realm/lockdown.ts";
import type { Trace } from "./trace.ts";
import { PlainView, TrackedView, type View } from "./view.ts";

type Command =
  & { key: string; forget: string[]; logs?: boolean }
  & (
    | { do: "define"; plain: boolean; trace: Trace } // the definition
    | { do: "fold"; budget: number; emits: boolean } // the view, the masks, the events
    | { do: "foldKeys"; budget: number; emits: boolean; times: number[] } // the masks, the events
    | { do: "key"; budget: number; now: number } // the inputs
    | { do: "answer"; budget: number; now: number; keys: (string | null)[] } // views, then inputs
    | { do: "migrate"; budget: number; now: number; keys: (string | null)[] } // the states
  );
type Reply = [unknown, ...(Part | null)[]];

/** What is kept for one key between its commands. */
interface Held {
  program: Program;
  plain: boolean;
  view: View;
  /** `barrier.lost` is global, so it is saved here between this key's commands. */
  lostTrack: boolean;
}

// A slice of a string keeps the whole string alive, so a view that lived for ever could hold on to
// every event that it took a few characters from.
const RELOAD_AFTER_BYTES = 8 << 20;

const byKey = new Map<string, Held>();
const foldedSinceReload = new Set<View>();
let bytesSinceReload = 0;

function perform(command: Command, payloads: Uint8Array[]): Reply {
  for (const key of command.forget) {
    foldedSinceReload.delete(byKey.get(key)?.view!);
    byKey.delete(key);
  }
  if (command.do === "define") {
    const program = new Program(JSON.parse(text(payloads[0])), command.trace);
    const view = new (command.plain ? PlainView : TrackedView)(program.viewRule);
    byKey.set(command.key, { program, plain: command.plain, view, lostTrack: false });
    return [null, null];
  }
  const held = byKey.get(command.key)!;
  allowLogs(command.logs === true);
  barrier.lost = held.lostTrack;
  const reply = run(command, held, payloads);
  held.lostTrack = barrier.lost;
  return reply;
}

function run(
  command: Exclude<Command, { do: "define" }>,
  { program, plain, view }: Held,
  payloads: Uint8Array[],
): Reply {
  if (command.do === "key") {
    return eachInput(payloads.length, command, (at) => inputKey(program, text(payloads[at])));
  }
  if (command.do === "answer") {
    const { keys } = command;
    return eachInput(keys.length, command, (at, lookups) => {
      loadIfSent(view, payloads[at]);
      return answer(program, view, text(payloads[keys.length + at]), keys[at], lookups);
    });
  }
  if (command.do === "migrate") {
    const { keys } = command;
    return eachInput(keys.length, command, (at) => migrated(program, text(payloads[at]), keys[at]));
  }
  if (command.do === "foldKeys") {
    const { times, emits } = command;
    const page = { masks: payloads[0], events: text(payloads[1]), times, emits };
    return foldKeyedPage(program, page, command.budget, plain);
  }
  const [given, masks, events] = payloads;
  loadIfSent(view, given);
  if (bytesSinceReload > RELOAD_AFTER_BYTES) {
    for (const each of foldedSinceReload) each.load(each.text);
    foldedSinceReload.clear();
    bytesSinceReload = 0;
  }
  foldedSinceReload.add(view);
  bytesSinceReload += events.length;
  const page = { masks, events: text(events), emits: command.emits };
  return foldPage(program, view, page, command.budget);
}

function loadIfSent(view: View, json: Uint8Array): void {
  if (json.length > 0) view.load(withoutNegativeZero(text(json)));
}

/** Turns -0 into 0, as a checkpoint would. Only an initial view can hold a -0. */
function withoutNegativeZero(json: string): string {
  return /-0(\.0*)?(?![\d.-])/.test(json) ? JSON.stringify(JSON.parse(json)) : json;
}

hideStacks();
lockDown();
serve(([command, ...payloads]) => {
  const [outcome, ...results] = perform(JSON.parse(text(command)), payloads);
  return ["done", JSON.stringify(outcome), ...results.map((result) => result ?? "")];
});

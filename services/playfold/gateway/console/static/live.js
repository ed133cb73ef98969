// @ts-check
/// <reference lib="dom" />
/// <reference lib="dom.iterable" />

// Keeps a page's live parts current: it asks for the page again, and swaps each element that has
// `data-live`, the seconds to wait, for the one with the same id. Nothing that the owner accepts or
// approves is ever live, so it cannot change between their reading it and their pressing a button.
//
// A part that cannot be kept current gets `data-outdated`, and says so unless it has `data-quiet`.
//
// A page that shows an answer does not wait for those seconds once that answer has changed.

import { changes, listen } from "./changes.js";
import { replace } from "./replace.js";

const RETRY_SECONDS = 5;
/** Bounds what an answer that changes all the time costs the gateway. */
const SHORTEST_PAUSE_MS = 250;
const OVERDUE_MS = 10_000;
const TIMEOUT_MS = 30_000;

class SignedOut extends Error {}

/**
 * Each part as the server sent it, which opening a `details` does not change.
 * @type {WeakMap<Element, string>}
 */
const sent = new WeakMap(liveParts().map((part) => [part, part.outerHTML]));
let updatedAt = new Date();
/** Whether the answer has changed since the page was last asked for. */
let changed = false;
changes.addEventListener("change", () => changed = true);

function liveParts() {
  return Array.from(document.querySelectorAll("[data-live]"));
}

/**
 * Ends early when the tab is shown or hidden, or when the answer changes.
 * @param {number} seconds
 */
async function sleep(seconds) {
  const over = new AbortController();
  await new Promise((resolve) => {
    const earliest = Date.now() + SHORTEST_PAUSE_MS;
    const soon = () => setTimeout(resolve, earliest - Date.now());
    setTimeout(resolve, seconds * 1000);
    if (changed) soon();
    changes.addEventListener("change", soon, { once: true, signal: over.signal });
    document.addEventListener("visibilitychange", resolve, { signal: over.signal });
  });
  over.abort();
}

/** A page that can be the reply to a form gives the address to ask for, in `data-address`. */
async function pageAgain() {
  const address = document.querySelector("[data-address]")?.getAttribute("data-address");
  const reply = await fetch(address ?? location.href, {
    headers: { "Playfold-Refresh": "true" },
    redirect: "manual", // To the sign-in page. Going there would lose whatever is being typed.
    signal: AbortSignal.timeout(TIMEOUT_MS),
  });
  if (reply.type === "opaqueredirect") throw new SignedOut();
  if (!reply.ok) throw new Error(`The gateway answered ${reply.status}.`);
  return new DOMParser().parseFromString(await reply.text(), "text/html");
}

/**
 * @param {Element} part
 * @param {string | null} why Null once the part is current again.
 */
function setOutdated(part, why) {
  if (!sent.has(part)) sent.set(part, part.outerHTML);
  part.toggleAttribute("data-outdated", why !== null);
  let note = part.querySelector(":scope > .outdated");
  if (why === null) return note?.remove();
  if (part.hasAttribute("data-quiet") || part.childElementCount === 0) return;
  if (note === null) {
    note = Object.assign(document.createElement("p"), { className: "outdated" });
    part.prepend(note);
  }
  note.textContent = why;
}

/**
 * @param {Element} part
 * @param {Element | null} fresh
 */
function swap(part, fresh) {
  const selection = getSelection();
  if (fresh === null) {
    setOutdated(part, "This is no longer updated. Reload the page.");
    part.removeAttribute("data-live");
  } else if (fresh.outerHTML === (sent.get(part) ?? part.outerHTML)) {
    setOutdated(part, null);
  } else if (selection && !selection.isCollapsed && selection.containsNode(part, true)) {
    setOutdated(part, "Not updated while text in it is selected.");
  } else {
    sent.set(fresh, fresh.outerHTML);
    replace(part, fresh);
  }
}

/** @param {string | null} trouble Null once the page updates again. */
function announce(trouble) {
  const toast = document.getElementById("offline");
  if (toast && toast.textContent !== (trouble ?? "")) toast.textContent = trouble;
}

/** @param {string} trouble */
function markAllOutdated(trouble) {
  const since = `Not updated since ${updatedAt.toISOString().slice(11, 19)} UTC.`;
  for (const part of liveParts()) setOutdated(part, since);
  announce(trouble);
}

/** Gives whether it succeeded. */
async function refresh() {
  const parts = liveParts();
  const overdue = setTimeout(markAllOutdated, OVERDUE_MS, "The gateway is slow to answer.");
  try {
    const page = await pageAgain();
    // A part that another script has replaced meanwhile may be newer than this page.
    for (const part of parts) if (part.isConnected) swap(part, page.getElementById(part.id));
    updatedAt = new Date();
    announce(null);
    return true;
  } catch (error) {
    markAllOutdated(
      error instanceof SignedOut
        ? "You are no longer signed in. Reload the page to sign in."
        : "This page has stopped updating. Reload it to see why.",
    );
    return false;
  } finally {
    clearTimeout(overdue);
  }
}

let failed = false;
while (true) {
  if (!failed) listen();
  const paces = liveParts().map((part) => Number(part.getAttribute("data-live")));
  await sleep(failed || paces.length === 0 ? RETRY_SECONDS : Math.min(...paces));
  changed = false;
  if (!document.hidden && liveParts().length > 0) failed = !(await refresh());
}

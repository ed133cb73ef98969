// @ts-check
/// <reference lib="dom" />

// Keeps a page's live parts current: it asks for the page again, and swaps each element that has
// `data-live`, the seconds to wait, for the one with the same id. Nothing that the owner accepts or
// approves is ever live, so it cannot change between their reading it and their pressing a button.

const RETRY_SECONDS = 5;
const TIMEOUT_MS = 30_000;

/** Each part as the server last sent it, which opening a `details` does not change. */
const sent = new Map(liveParts().map((part) => [part.id, part.outerHTML]));

function liveParts() {
  return Array.from(document.querySelectorAll("[data-live]"));
}

/** @param {number} seconds */
function sleep(seconds) {
  return new Promise((resolve) => setTimeout(resolve, seconds * 1000));
}

async function pageAgain() {
  const address = document.querySelector("[data-address]")?.getAttribute("data-address");
  const reply = await fetch(address ?? location.pathname, {
    headers: { "Playfold-Refresh": "true" },
    redirect: "error", // To the sign-in page. Going there would lose whatever is being typed.
    signal: AbortSignal.timeout(TIMEOUT_MS),
  });
  if (!reply.ok) throw new Error(`The gateway answered ${reply.status}.`);
  return new DOMParser().parseFromString(await reply.text(), "text/html");
}

/**
 * @param {Element} part
 * @param {Element | null} fresh
 */
function swap(part, fresh) {
  if (fresh === null) return part.removeAttribute("data-live");
  const selection = getSelection();
  const beingCopied = selection && !selection.isCollapsed && selection.containsNode(part, true);
  if (beingCopied || fresh.outerHTML === sent.get(part.id)) return;

  sent.set(part.id, fresh.outerHTML);
  const focused = part.contains(document.activeElement) ? document.activeElement?.id : undefined;
  part.replaceWith(fresh);
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
}

/** @param {boolean} offline */
function showOffline(offline) {
  document.getElementById("offline")?.toggleAttribute("hidden", !offline);
}

while (liveParts().length > 0) {
  await sleep(Math.min(...liveParts().map((part) => Number(part.getAttribute("data-live")))));
  if (document.hidden) continue;
  try {
    const page = await pageAgain();
    for (const part of liveParts()) swap(part, page.getElementById(part.id));
    showOffline(false);
  } catch {
    showOffline(true);
    await sleep(RETRY_SECONDS);
  }
}

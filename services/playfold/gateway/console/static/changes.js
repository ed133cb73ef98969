// @ts-check
/// <reference lib="dom" />

// Listens to the stream that the page names in `data-watch`, which tells when its answer changes.
// The stream is closed while the tab is hidden, since a browser has few connections to each host.

/** @type {EventSource | null} */
let stream = null;
/** @type {string | null} */
let address = null;

/** Gets a `change` event for each answer and each refusal in the stream. */
export const changes = new EventTarget();

/** Opens or closes the stream to suit the page. Call it again once the page has been updated. */
export function listen() {
  const named = document.querySelector("[data-watch]")?.getAttribute("data-watch");
  const wanted = document.hidden ? null : named ?? null;
  if (wanted === address && stream?.readyState !== EventSource.CLOSED) return;
  stream?.close();
  address = wanted;
  stream = wanted === null ? null : new EventSource(wanted);
  for (const type of ["message", "refusal"]) {
    stream?.addEventListener(type, () => changes.dispatchEvent(new Event("change")));
  }
}

document.addEventListener("visibilitychange", listen);

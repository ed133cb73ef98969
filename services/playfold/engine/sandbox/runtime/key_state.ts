/** A key's state: its view's JSON, behind any rank and expiry. `key_state.py` has the layout. */

export const NEVER = 2 ** 48 - 1;

const MARK = "#", NO_RANK = "f".repeat(16), EXPIRY_AT = 17, VIEW_AT = 29;
const HEX = Array.from({ length: 256 }, (_, byte) => byte.toString(16).padStart(2, "0"));
const NEVER_HEX = NEVER.toString(16);
const double = new DataView(new ArrayBuffer(8));

export function indexedState(view: string, rank: number | null, expiresAt: number): string {
  const expiry = expiresAt === NEVER ? NEVER_HEX : expiresAt.toString(16).padStart(12, "0");
  return MARK + (rank === null ? NO_RANK : sortable(rank)) + expiry + view;
}

export function viewOf(state: string): string {
  return state.startsWith(MARK) ? state.slice(VIEW_AT) : state;
}

export function expiryOf(state: string): number {
  return state.startsWith(MARK) ? parseInt(state.slice(EXPIRY_AT, VIEW_AT), 16) : NEVER;
}

/** Digits that sort the highest rank first. */
function sortable(rank: number): string {
  double.setFloat64(0, rank + 0); // The sum turns -0 into 0.
  const flip = rank < 0 ? 0 : 0xff;
  let digits = HEX[double.getUint8(0) ^ flip >> 1];
  for (let at = 1; at < 8; at++) digits += HEX[double.getUint8(at) ^ flip];
  return digits;
}

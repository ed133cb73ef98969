/**
 * The child's end of `process.py`.
 *
 * A frame is its length and then its parts, each behind its own length. Lengths are 32-bit and
 * little-endian. Every request gets one reply.
 */

/** Text is sent as UTF-8. */
export type Part = Uint8Array | string;

const LENGTH = 4;

// Taken now, because the runtime removes every global that a fold may not see.
const { stdin, stdout } = Deno;
const { Uint8Array: Bytes, DataView: Fields } = globalThis;
const encoder = new TextEncoder();
const decoder = new TextDecoder("utf-8", { ignoreBOM: true });

export function text(part: Uint8Array): string {
  return decoder.decode(part);
}

export function utf8(text: string): Uint8Array {
  return encoder.encode(text);
}

/**
 * Says that the child is ready, then replies to requests until the parent hangs up. The parts of
 * a request are valid only until `reply` returns.
 */
export function serve(reply: (request: Uint8Array[]) => Part[]): void {
  const requests = new FrameReader();
  send([]);
  for (let request; (request = requests.next()) !== null;) {
    const parts = reply(request);
    requireInStep();
    send(parts);
  }
}

/** Queries the parent during a request. The reply's parts are valid until the next `ask`. */
export function ask(question: Part[]): Uint8Array[] {
  requireInStep();
  asking = true;
  send(question);
  const answer = answers.next();
  if (answer === null) throw new Error("The parent has hung up");
  asking = false;
  return answer;
}

let asking = false;

/** A stack overflow inside `ask` leaves its reply unread, and later frames would be misread. */
function requireInStep(): void {
  if (asking) throw new Error("A question to the parent was left unfinished");
}

/** Reads frames into one buffer. */
class FrameReader {
  readonly #header = new Bytes(LENGTH);
  readonly #fields = new Fields(this.#header.buffer);
  #buffer = new Bytes(0);

  /** Null once the parent has hung up. */
  next(): Uint8Array[] | null {
    if (!fill(this.#header)) return null;
    const length = this.#fields.getUint32(0, true);
    if (length > this.#buffer.length) this.#buffer = new Bytes(length);
    const frame = this.#buffer.subarray(0, length);
    return fill(frame) ? split(frame) : null;
  }
}

const answers = new FrameReader();

function fill(buffer: Uint8Array): boolean {
  for (let at = 0; at < buffer.length;) {
    const read = stdin.readSync(buffer.subarray(at));
    if (read === null) return false;
    at += read;
  }
  return true;
}

function split(frame: Uint8Array): Uint8Array[] {
  const fields = new Fields(frame.buffer, frame.byteOffset, frame.length);
  const parts = [];
  for (let at = 0; at < frame.length;) {
    const end = at + LENGTH + fields.getUint32(at, true);
    parts.push(frame.subarray(at + LENGTH, end));
    at = end;
  }
  return parts;
}

/** Sends a frame. The parent must expect any progress frame that comes before a reply. */
export function send(reply: Part[]): void {
  const parts = reply.map((part) => typeof part === "string" ? utf8(part) : part);
  const length = parts.reduce((sum, part) => sum + LENGTH + part.length, 0);
  const frame = new Bytes(LENGTH + length);
  const fields = new Fields(frame.buffer);
  fields.setUint32(0, length, true);
  let at = LENGTH;
  for (const part of parts) {
    fields.setUint32(at, part.length, true);
    frame.set(part, at + LENGTH);
    at += LENGTH + part.length;
  }
  for (at = 0; at < frame.length;) at += stdout.writeSync(frame.subarray(at));
}

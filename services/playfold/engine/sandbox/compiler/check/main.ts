/** The child of `checker.py`. Its first request brings the library, and each later one a check. */

import { serve, text } from "../../frames.ts";
import { check } from "./check.ts";
import { type Library, readLibrary } from "./library.ts";

let library: Library | undefined;

serve(([request]) => {
  const message = JSON.parse(text(request));
  if (library !== undefined) return [JSON.stringify(check(library, message))];
  library = readLibrary(message);
  // The first check binds the library, which should not count against a document's time.
  const recall = { types: "", module: "export function fold(view: 0) {}", keyed: false };
  check(library, { recall, expressions: [] });
  return [];
});

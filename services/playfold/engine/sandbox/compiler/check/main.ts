/**
 * The process that `checker.py` starts. The first request has the type declarations, and each later
 * one has a document to check.
 */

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

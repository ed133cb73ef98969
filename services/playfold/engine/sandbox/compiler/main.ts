/** The child of `compilation.py`: turns modules into the code that a sandbox runs, or outlines. */

import { serve, text } from "../frames.ts";
import { compile } from "./compile.ts";
import { outline } from "./outline.ts";

serve(([command, ...sources]) => {
  const each = text(command) === "outline" ? outline : compile;
  return sources.map((source) => JSON.stringify(each(JSON.parse(text(source)))));
});

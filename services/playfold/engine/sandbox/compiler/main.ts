/** The process that `compilation.py` starts. It compiles or outlines modules. */

import { serve, text } from "../frames.ts";
import { compile } from "./compile.ts";
import { outline } from "./outline.ts";

serve(([command, ...sources]) => {
  const each = text(command) === "outline" ? outline : compile;
  return sources.map((source) => JSON.stringify(each(JSON.parse(text(source)))));
});

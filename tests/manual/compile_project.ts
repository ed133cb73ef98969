/** Prints what TypeScript finds wrong in a folder, going by its tsconfig.json as an editor does. */

import ts from "../../services/playfold/engine/sandbox/compiler/check/typescript.js";

const [folder] = Deno.args;
const library = `${import.meta.dirname}/../../services/playfold/engine/sandbox/compiler/typescript`;

function read(path: string): string | undefined {
  try {
    return Deno.readTextFileSync(path);
  } catch {
    return undefined;
  }
}

const { compilerOptions } = JSON.parse(read(`${folder}/tsconfig.json`)!);
const { options, errors } = ts.convertCompilerOptionsFromJson(compilerOptions, folder);
const files = [...Deno.readDirSync(folder)].map(({ name }) => `${folder}/${name}`);
const program = ts.createProgram(files.filter((name) => name.endsWith(".ts")), options, {
  getSourceFile: (name, version) => ts.createSourceFile(name, read(name)!, version),
  fileExists: (name) => read(name) !== undefined,
  readFile: read,
  writeFile: () => {},
  getDefaultLibFileName: () => `${library}/lib.d.ts`,
  getCurrentDirectory: () => folder,
  getCanonicalFileName: (name) => name,
  useCaseSensitiveFileNames: () => true,
  getNewLine: () => "\n",
});
for (const { messageText } of [...errors, ...ts.getPreEmitDiagnostics(program)]) {
  console.log(ts.flattenDiagnosticMessageText(messageText, " "));
}

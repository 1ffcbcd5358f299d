/** Loads the library's declarations, as its users' compilers see them: no bodies, and every type written out. */
// deno-lint-ignore no-import-prefix -- In deno.json it would be fetched for every task.
import ts from "npm:typescript@6.0.3";

export { ts };

const OPTIONS: ts.CompilerOptions = {
  allowImportingTsExtensions: true,
  declaration: true,
  emitDeclarationOnly: true,
  lib: ["lib.esnext.d.ts"],
  module: ts.ModuleKind.Preserve,
  noCheck: true,
  strict: true,
  target: ts.ScriptTarget.ESNext,
  types: [],
};

/** A program of the modules that the declarations of `entryPoints` reach. Each keeps the name of its source. */
export function loadDeclarations(entryPoints: readonly string[]): ts.Program {
  const sources = ts.createProgram(entryPoints, OPTIONS), host = ts.createCompilerHost(OPTIONS);
  host.getSourceFile = (path, language) => {
    const source = sources.getSourceFile(path);
    if (!source || source.isDeclarationFile) return source;
    let declarations = "";
    const { diagnostics } = sources.emit(source, (_, text) => declarations = text);
    if (diagnostics.length > 0) throw new Error(ts.formatDiagnostics(diagnostics, host));
    return ts.createSourceFile(path, declarations, language, true);
  };
  return ts.createProgram(entryPoints, OPTIONS, host);
}

/**
 * Runs the tests and the examples in the docs; with arguments, passes those to `deno test` instead. Where JSR cannot
 * be reached, the two `@std` packages are replaced by the stand-ins in `tests/support`.
 */
import manifest from "../deno.json" with { type: "json" };

const root = new URL("../", import.meta.url);

function deno(args: readonly string[], output: "inherit" | "null", signal?: AbortSignal): Promise<Deno.CommandStatus> {
  const command = new Deno.Command(Deno.execPath(), { args: [...args], stdout: output, stderr: output, signal });
  return command.spawn().status;
}

/** An import map replaces the `imports` and `scopes` of `deno.json`, so this one repeats the rest. */
function offlineImportMap(): string {
  const imports = {
    ...manifest.imports,
    ...manifest.scopes["./"],
    "@std/assert": new URL("tests/support/std_assert.ts", root).href,
    "@std/testing/bdd": new URL("tests/support/std_bdd.ts", root).href,
  };
  return `data:application/json,${encodeURIComponent(JSON.stringify({ imports }))}`;
}

const probe = 'import "@std/assert"; import "@std/testing/bdd";';
const { success: hasStd } = await deno(["eval", probe], "null", AbortSignal.timeout(20_000));
if (!hasStd) console.log("JSR cannot be reached, so tests/support stands in for @std/assert and @std/testing/bdd.");

// Mesa warns on every start when this is unset.
if (!Deno.env.has("XDG_RUNTIME_DIR") && Deno.build.os === "linux") Deno.env.set("XDG_RUNTIME_DIR", "/tmp");

const common = ["test", "--allow-all", ...hasStd ? [] : ["--import-map", offlineImportMap()]];
const SOURCES = ["mod.ts", "core", "backends", "transforms", "lax", "numpy", "lib", "README.md", "docs"];
const runs = Deno.args.length > 0
  ? [["--no-check", ...Deno.args]]
  : [["--doc", "--parallel", ...SOURCES], ["--no-check", "--parallel", "tests"]];
// Stopping at the first run that fails leaves its errors at the end of the log.
for (const args of runs) {
  const { code, signal } = await deno([...common, ...args], "inherit");
  if (signal) console.error(`The test runner was ended by ${signal}.`);
  if (code !== 0) Deno.exit(1);
}

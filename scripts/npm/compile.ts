/**
 * The two ways to turn the sources into JavaScript and declarations. Each works in a scratch folder, and gives a
 * folder with the layout of the sources.
 */
import { join } from "node:path";
import manifest from "../../deno.json" with { type: "json" };
import { ROOT, run } from "./run.ts";

/** Imported through a variable, so that this file can be checked and run without JSR. */
const DNT: string = manifest.imports["@deno/dnt"];

/** Why dnt cannot be loaded, or `undefined` if it can. */
export async function whyNoDnt(): Promise<string | undefined> {
  try {
    await run(Deno.execPath(), ["cache", "--quiet", "--no-config", DNT], ROOT, 60_000);
    return undefined;
  } catch (error) {
    return String((error as Error).cause ?? error).replace(/^error: /, "").split("\n")[0];
  }
}

/** Compiles with dnt, which runs TypeScript's own compiler. */
export async function compileWithDnt(scratch: string): Promise<string> {
  const { build }: { build(options: object): Promise<void> } = await import(DNT);
  await build({
    entryPoints: Object.entries(manifest.exports).map(([name, path]) => ({ name, path: join(ROOT, path) })),
    outDir: scratch,
    // A second, CommonJS copy would have an NDArray and devices of its own.
    scriptModule: false,
    // The library finds out what its runtime has, and must not change the globals.
    shims: {},
    polyfills: false,
    // `deno task check` checks the sources, and tests/packages the result.
    typeCheck: false,
    test: false,
    declaration: "inline",
    skipSourceOutput: true,
    compilerOptions: { target: "ES2022", lib: ["ESNext", "DOM", "DOM.Iterable"] },
    package: {
      name: manifest.name,
      version: manifest.version,
      // Needed only to write declarations. dnt loads the types in `@types` and no others, hence the alias.
      devDependencies: {
        "@types/deno": "2.7.0",
        "@types/node": "20.16.15",
        "@types/webgpu": "npm:@webgpu/types@0.1.74",
      },
    },
  });
  return join(scratch, "esm");
}

/** Compiles with `deno pack`, which needs no network. */
export async function compileWithPack(scratch: string): Promise<string> {
  // Its source maps would hold the paths of this machine.
  await run(Deno.execPath(), ["pack", "--allow-dirty", "--no-source-maps", "-o", join(scratch, "pack.tgz")], ROOT);
  await run("tar", ["-xzf", "pack.tgz"], scratch);
  return join(scratch, "package");
}

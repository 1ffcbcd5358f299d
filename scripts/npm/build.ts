/**
 * Builds the npm package as a tarball in the given folder, by default `out`. dnt compiles it; where JSR cannot be
 * reached `deno pack` does, unless JAXTS_REQUIRE_JSR is set.
 */
import { join, resolve } from "node:path";
import { compileWithDnt, compileWithPack, whyNoDnt } from "./compile.ts";
import { finishPackage } from "./finish.ts";
import { run } from "./run.ts";

if (Deno.args.length > 1 || Deno.args[0]?.startsWith("-")) {
  console.error("usage: deno task build:npm [FOLDER]");
  Deno.exit(2);
}
const destination = resolve(Deno.args[0] ?? "out");

const obstacle = await whyNoDnt();
if (obstacle !== undefined) {
  if (Deno.env.get("JAXTS_REQUIRE_JSR")) {
    console.error(`error: JAXTS_REQUIRE_JSR is set, but dnt cannot be loaded from JSR: ${obstacle}`);
    Deno.exit(1);
  }
  console.log(`dnt cannot be loaded from JSR, so deno pack builds the package. The cause: ${obstacle}`);
}

const scratch = await Deno.makeTempDir({ prefix: "jaxts-npm-" });
try {
  const folder = await (obstacle === undefined ? compileWithDnt : compileWithPack)(scratch);
  await finishPackage(folder);
  await Deno.mkdir(destination, { recursive: true });
  const tarball = await run("npm", ["pack", "--silent", "--pack-destination", destination], folder);
  console.log(`Built ${join(destination, tarball.trim())}`);
} finally {
  await Deno.remove(scratch, { recursive: true });
}

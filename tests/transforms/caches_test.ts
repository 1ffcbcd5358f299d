import { assertEquals } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { fileURLToPath } from "node:url";
import { jit, lax, makeJaxpr, numpy as np } from "../../mod.ts";
import { countCompiles } from "../support/compiles.ts";

const x = np.array([1, 2]);

describe("the caches of the transforms", () => {
  it("keep neither the arrays nor the programs of dropped closures", async () => {
    const fixture = fileURLToPath(new URL("collection_fixture.ts", import.meta.url));
    const args = ["run", "-A", "--v8-flags=--expose-gc", fixture];
    const { stdout } = await new Deno.Command(Deno.execPath(), { args, stdin: "null", stderr: "inherit" }).output();
    assertEquals(JSON.parse(new TextDecoder().decode(stdout)), []);
  });

  it("forget a static argument that has gone unused for long, and keep one that is in use", () => {
    const traced = [], scale = jit((a, k) => (traced.push(k), a.mul(k)), { staticArgnums: 1 });
    makeJaxpr((a) => {
      for (let k = 0; k < 600; k++) [scale(a, k), scale(a, -1)];
      traced.length = 0;
      return [scale(a, 0), scale(a, -1), scale(a, 599)];
    })(x);
    assertEquals(traced, [0]);
  });

  it("share the code of equal loop bodies, until many others have come", () => {
    const loop = (a, k) => lax.foriLoop(0, 2, (_, c) => lax.mul(c, k), a);
    loop(x, -1);
    assertEquals(countCompiles(() => loop(x, -1)), 0);
    makeJaxpr((a) => Array.from({ length: 1100 }, (_, k) => loop(a, k)))(x);
    assertEquals(countCompiles(() => loop(x, -1)), 1);
  });
});

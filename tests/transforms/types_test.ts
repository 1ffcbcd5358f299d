import { assert } from "@std/assert";
import { it } from "@std/testing/bdd";

it("transforms keep their functions' types", async () => {
  const args = ["check", new URL("types_fixture.ts", import.meta.url).href];
  const { success, stderr } = await new Deno.Command(Deno.execPath(), { args }).output();
  assert(success, new TextDecoder().decode(stderr));
});

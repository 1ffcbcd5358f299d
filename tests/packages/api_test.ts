import { assert, assertEquals } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { join } from "node:path";
import { describeApi } from "../../scripts/api/describe.ts";
import { currentApi, describeChanges, recordedApi } from "../../scripts/api/snapshot.ts";
import { withFolder } from "../support/process.ts";

const ADVICE = "Users rely on whatever was removed or changed, so put it back. To record an addition, or a change " +
  "that breaks no program, run `deno task api` and commit tests/packages/api.txt.";

/** The lines for a package of `files`. */
function apiOf(files) {
  return withFolder((folder) => {
    for (const [name, text] of Object.entries(files)) Deno.writeTextFileSync(join(folder, name), text);
    return describeApi({ ".": join(folder, "mod.ts") });
  });
}

describe("the public API", () => {
  it("is as recorded", () => {
    const changes = describeChanges(recordedApi(), currentApi());
    assert(changes === "", `The public API differs from its snapshot:\n${changes}\n${ADVICE}`);
  });

  it("is described down to the options of unexported types, whichever file holds them", async () => {
    const types = `export const NAMES = ["axis"] as const;
      export interface Options {
        /** A comment. */
        axis?: number;
        /** @internal */
        trace: string;
      }`;
    const sum = (from) =>
      `import * as types from "./${from}";
      export function sum(names: typeof types.NAMES, options?: types.Options): number { return 0; }`;
    const lines = await apiOf({ "mod.ts": sum("a.ts"), "a.ts": types });
    assertEquals(lines, [
      '".": module',
      'sum: function(names: readonly ["axis"], options?: Options): number',
      "~Options: interface",
      "~Options#axis: axis?: number",
    ]);
    assertEquals(await apiOf({ "mod.ts": 'export * from "./c.ts";', "b.ts": types, "c.ts": sum("b.ts") }), lines);
  });

  it("is compared export by export", () => {
    assertEquals(describeChanges(["a: const 1", "b: const 2"], ["b: const 3", "c: const 4"]).split("\n"), [
      ...["Removed a", "  - a: const 1"],
      ...["Changed b", "  - b: const 2", "  + b: const 3"],
      ...["Added c", "  + c: const 4"],
    ]);
  });
});

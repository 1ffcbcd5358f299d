import { assert } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { compatibilityPage } from "../scripts/compatibility/page.ts";

describe("docs/compatibility.md", () => {
  it("matches the library's exports", () => {
    const words = (text) => text.replace(/[\s\\-]/g, "");
    const saved = Deno.readTextFileSync(new URL("../docs/compatibility.md", import.meta.url));
    assert(words(saved) === words(compatibilityPage()), "It is out of date; run `deno task compatibility`");
  });
});

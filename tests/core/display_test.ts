import { assert, assertEquals, assertStringIncludes } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { jit, numpy as np } from "../../mod.ts";

const display = (x) => x[Symbol.for("Jupyter.display")]();

describe("arrays in Jupyter", () => {
  it("are a shaded table when small", () => {
    const html = display(np.array([[1.5, -3], [0, NaN]]))["text/html"];
    assertStringIncludes(html, "<code>float32[2,2]</code>, from -3 to 1.5");
    assertStringIncludes(html, 'rgb(255,255,255)">0</td>');
    assertStringIncludes(html, ">NaN</td>");
  });

  it("are a heat map of bounded size when large", () => {
    const html = display(np.eye(1000).neg())["text/html"], file = atob(/base64,([^"]*)/.exec(html)[1]);
    const pixel = (at) => [...file.slice(at).slice(0, 3)].map((byte) => byte.charCodeAt(0));
    assertEquals([file.slice(0, 2), file.length], ["BM", 26 + 3 * 400 * 400]);
    assertEquals([pixel(26), pixel(26 + 3 * 399)], [[255, 255, 255], [178, 114, 0]]);
  });

  it("are text when they have no values to shade", () => {
    assertEquals(Object.keys(display(np.array(2))), ["text/plain"]);
    jit((x) => assert(display(x)["text/plain"].includes("traced by jit")))(np.ones(2));
  });
});

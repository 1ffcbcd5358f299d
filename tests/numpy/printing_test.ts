import { assert, assertEquals, assertStringIncludes } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { inspect } from "node:util";
import { config, grad, jit, lax, numpy as np } from "../../mod.ts";
import { describeOnDevices } from "../support/devices.ts";

describeOnDevices("console.log of an array", (it) => {
  it("shows the values, shape and dtype, in Deno and in Node", () => {
    const x = np.array([[1, 2.5], [-3, 4]]).add(0);
    const expected = "Array([[ 1. ,  2.5],\n       [-3. ,  4. ]], shape=[2, 2], dtype=float32)";
    assertEquals([Deno.inspect(x), inspect(x), String(x)], [expected, expected, expected]);
  });
});

describe("printing", () => {
  it("writes values as NumPy does", () => {
    const cases = [
      [np.array([0.1, 1 / 3, 100]), "[  0.1          0.33333334 100.        ]"],
      [np.array([1e-5, 1.5]), "[1.0e-05 1.5e+00]"],
      [np.array([1e10, 2e10]), "[1.e+10 2.e+10]"],
      [np.array([NaN, -Infinity, -0, 1.5]), "[ nan -inf -0.   1.5]"],
      [np.array([1 / 3], np.float64), "[0.33333333]"],
      [np.array([0.1, 2], np.float16), "[0.1 2. ]"],
      [np.array([-7, 100], np.int8), "[ -7 100]"],
      [np.array([2n ** 62n]), "[4611686018427387904]"],
      [np.array([true, false]), "[ true false]"],
      [lax.complex(np.array([1, 2.5]), np.array([-1, 0.25])), "[1. -1.j   2.5+0.25j]"],
      [np.arange(4).reshape(2, 1, 2), "[[[0 1]]\n\n [[2 3]]]"],
      [np.zeros([2, 0]), "[]"],
    ];
    for (const [x, expected] of cases) assertEquals(np.arrayStr(x), expected);
  });

  it("wraps long rows and summarizes large arrays", () => {
    assertEquals(np.arrayRepr(np.arange(20)).split("\n"), [
      "Array([ 0,  1,  2,  3,  4,  5,  6,  7,  8,  9, 10, 11, 12, 13, 14, 15, 16,",
      "       17, 18, 19], shape=[20], dtype=int32)",
    ]);
    using _ = np.printoptions({ edgeitems: 1 });
    assertEquals(np.arrayStr(np.arange(2000).reshape(40, 50)), "[[   0 ...   49]\n ...\n [1950 ... 1999]]");
  });

  it("restores the options that printoptions changed", () => {
    {
      using _ = np.printoptions({ precision: 2, suppress: true });
      assertEquals(np.arrayStr(np.array([1e-7, Math.PI])), "[0.   3.14]");
    }
    assertEquals(np.getPrintoptions().precision, 8);
  });

  it("gives a scalar's value alone in a template string", () => {
    assertEquals(`${np.array(0.1)} ${np.array(3, np.int32)} ${np.array(true)}`, "0.1 3 true");
    assertEquals(Deno.inspect(np.array(0.1)), "Array(0.1, shape=[], dtype=float32)");
  });

  it("does not throw for tracers or disposed arrays", () => {
    const texts = [], note = (x) => (texts.push(Deno.inspect(x), `${x}`), x.sum());
    jit(note)(np.ones(2));
    grad(note)(np.ones(2));
    const x = np.ones(2);
    x.dispose();
    assertEquals(texts[0], "Array(<traced by jit>, shape=[2], dtype=float32)");
    assertStringIncludes(texts[2], "[1., 1.]");
    assertEquals(Deno.inspect(x), "Array(<disposed>, shape=[2], dtype=float32)");
  });
});

describeOnDevices("showing a large array", (it) => {
  it("reads only the elements that are shown", () => {
    const x = np.arange(2 ** 20).reshape(1024, -1);
    // The whole array can be read in no other way.
    x.bytesSync = () => assert(false, "it was read whole");
    assertStringIncludes(String(x), "[1047552, 1047553, 1047554, ..., 1048573, 1048574, 1048575]]");
    assertStringIncludes(x[Symbol.for("Jupyter.display")]()["text/html"], "a sample from 0 to 1046525");
  });

  it("works under a transform, and when NaN is being hunted", () => {
    const x = np.full(2 ** 19, NaN), texts = [];
    jit((y) => (texts.push(np.arrayStr(x)), y))(1);
    config.update({ debugNans: true });
    try {
      texts.push(np.arrayStr(x));
    } finally {
      config.update({ debugNans: false });
    }
    assertEquals(texts, Array(2).fill("[nan nan nan ... nan nan nan]"));
  });
});

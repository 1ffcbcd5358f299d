import { assertEquals, assertThrows } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { customJvp, customVjp, debug, jit, nn, numpy as np, vmap } from "../../mod.ts";

const fails = (f, words) => assertThrows(f, debug.AssertionError, words);

describe("a check", () => {
  it("refuses a missing value, which would otherwise pass, and a malformed expectation", () => {
    assertThrows(() => debug.assertShape(undefined, [2]), TypeError, "undefined");
    assertThrows(() => debug.assertFinite(undefined), TypeError, "undefined");
    assertThrows(() => debug.assertShape(np.ones(2), 2), TypeError, "pass a list");
    assertThrows(() => debug.assertRank(np.ones(2), [1]), RangeError, "whole number");
  });
});

describe("debug.checkGrads", () => {
  it("passes true derivatives of trees, in each precision", () => {
    const f = ({ w, rows }, x) => [nn.logSoftmax(w.get(rows).dot(x)), { top: x.argmax(), wave: np.abs(np.fft.fft(x)) }];
    for (const [dtype, order] of [[np.float32, 2], [np.float64, 3]]) {
      const w = np.sin(np.arange(6).astype(dtype)).reshape([3, 2]);
      debug.checkGrads(f, [{ w, rows: np.arange(2) }, np.array([0.3, -1.1], dtype)], order);
    }
    debug.checkGrads((z) => np.exp(z).mul(np.conj(z)), [np.fft.fft(np.array([0.1, 0.5, 0.2]))], 1);
    debug.checkGrads((x) => np.square(x), [0], 3);
  });

  it("catches a rule that is a little wrong", () => {
    const sine = customVjp(np.sin, (x) => [np.sin(x), x], (x, g) => [np.cos(x).mul(g).mul(1.2)]);
    fails(() => debug.checkGrads(sine, [np.linspace(0, 1, 5)], 1, { modes: ["rev"] }), "vjp of f disagrees");
  });

  it("catches a rule that is wrong only in its own derivative", () => {
    const flat = customJvp(np.cos, ([x], [t]) => [np.cos(x), t.mul(0)]);
    const sine = customJvp(np.sin, ([x], [t]) => [np.sin(x), flat(x).mul(t)]);
    debug.checkGrads(sine, [1], 1);
    fails(() => debug.checkGrads(sine, [1], 2), "jvp of jvp of f");
  });
});

describe("debug's assertions", () => {
  it("compare trees, and name the worst value", () => {
    const actual = { w: np.array([[1, 2], [3, NaN]]), count: np.array(16777216, np.int32) };
    debug.assertClose(actual, { w: [[1, 2.000001], [3, NaN]], count: 16777216 });
    fails(
      () => debug.assertClose(actual, { ...actual, w: [[1.01, 2], [5, NaN]] }),
      "actual.w differs in 2 of 4 values, most at [1,0]",
    );
    fails(() => debug.assertClose(actual, { ...actual, count: 16777217 }), "actual.count");
    fails(() => debug.assertClose(np.ones(2), np.ones([2, 1])), "[2,1]");
    fails(() => debug.assertClose(np.array(1), Infinity), "Infinity");
    assertThrows(() => debug.assertClose(actual, { w: actual.w }), Error, "count");
  });

  it("find values that are not finite, inside transforms too", () => {
    const f = jit(vmap((x) => (debug.assertFinite({ log: np.log(x) }), x)));
    assertEquals(f(np.ones([2, 2])).sum().item(), 4);
    fails(
      () => f(np.array([[1, 1], [1, 0]])).dataSync(),
      "tree.log, float32[2], has 1 NaN or infinite values, the first at [1]",
    );
  });

  it("check shapes, ranks and dtypes", () => {
    const x = np.ones([2, 3, 4]);
    for (const shape of [[2, null, 4], ["...", 4], [2, 3, "...", 4]]) debug.assertShape([x], shape);
    debug.assertEqualShapes({ x }, { x: x.neg() });
    fails(() => debug.assertShape({ x }, ["...", 3]), "x.x has the shape [2,3,4], but [...,3]");
    fails(() => debug.assertRank(x, 2), "[null,null]");
    fails(() => debug.assertType(x, np.int32), "float32[2,3,4]");
    fails(() => debug.assertEqualShapes({ x }, { x: x.T }), "[4,3,2]");
  });

  it("limit how often a function is traced", () => {
    const f = jit(debug.assertMaxTraces((x, rate) => x.mul(rate), 1));
    for (const rate of [1, 0.5, 0.25]) f(np.ones(2), rate);
    fails(() => f(np.ones(3), 1), "traced 2 times");
  });
});

import { assert, assertEquals, assertThrows } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import {
  checkpoint,
  customJvp,
  devicePut,
  grad,
  jacfwd,
  jacrev,
  jit,
  jvp,
  lax,
  linearize,
  makeJaxpr,
  NDArray,
  numpy as np,
  tree,
  valueAndGrad,
  vjp,
  vmap,
} from "../../mod.ts";
import { assertClose } from "../support/arrays.ts";

const x = np.array([1, 2]);

describe("grad outside jit", () => {
  it("follows recursion and branches on values, at any order", () => {
    const grow = (v) => v.item() > 20 ? v : grow(v.mul(v));
    assertClose(grad(grow)(3), 4 * 27);
    assertClose(grad(grad(grow))(3), 12 * 9);
  });

  it("leaves undifferentiated and unmapped arguments as they are", () => {
    const seen = [], f = (a, ...others) => (seen.push(others), a.sum());
    grad(f)(x, 2, "mean");
    vmap(f, [0, null, null])(x, 2, "mean");
    assertEquals(seen, [[2, "mean"], [2, "mean"]]);
  });

  it("handles programs too long for recursion", () => {
    const long = (v) => {
      for (let i = 0; i < 20_001; i++) v = lax.neg(v);
      return v;
    };
    assertClose(grad(long)(1), -1);
    assertEquals(makeJaxpr(grad(jit(long)))(1).outAvals.length, 1);
  });

  it("gives integers zero derivatives, and takes null for a zero", () => {
    const counts = np.arange(2), f = (a, n) => ({ y: a.mul(n), n });
    assertEquals(grad((n) => x.mul(n).sum(), { allowInt: true })(counts).toArray(), [0, 0]);
    const [, tangent] = jvp(f, [x, counts], [x, null]);
    assertEquals([tangent.y.toArray(), tangent.n.toArray()], [[0, 2], [0, 0]]);
    assertClose(vjp(f, x, counts)[1]({ y: x, n: null })[0], [0, 2]);
  });
});

describe("the results of transforms", () => {
  const twice = (a) => [a, a];
  const runs = {
    jit: (a) => jit(twice)(a),
    vmap: (a) => vmap(twice)(a),
    "vmap with no axis": (a) => vmap((_, b) => twice(b), [0, null], null)(x, a),
    jvp: (a) => jvp(twice, [a], [a]),
    vjp: (a) => vjp((b, c) => b.add(c), a, a)[1](a),
    linearize: (a) => linearize(twice, a)[1](a),
    valueAndGrad: (a) => valueAndGrad((b, c) => [b.add(c).sum(), twice(b)], [0, 1], true)(a, a),
    jacfwd: (a) => jacfwd((b) => [twice(b), b], { hasAux: true })(a),
    jacrev: (a) => jacrev((b) => [twice(b), b], { hasAux: true })(a),
    checkpoint: (a) => checkpoint(twice)(a),
    customJvp: (a) => customJvp(twice, () => [])(a),
    devicePut: (a) => devicePut(twice(a)),
    scan: (a) => lax.scan((carry) => [carry, null], twice(a), x),
    cond: (a) => lax.cond(true, twice, twice, a),
  };
  for (const [name, run] of Object.entries(runs)) {
    it(`of ${name} can be disposed of one by one`, () => {
      const a = np.ones([2]);
      for (const result of tree.leaves(run(a))) {
        assert(result instanceof NDArray && result.dataSync().length > 0);
        result.dispose();
      }
      assertClose(a, [1, 1]);
    });
  }

  it("of vjp keep their residuals when the user disposes of the same arrays", () => {
    const a = np.zeros([2]), [y, pull] = vjp((b) => np.exp(b).mul(b.add(1)), a), [z, pullExp] = vjp(np.exp, a);
    for (const array of [a, y, z]) array.dispose();
    assertClose(pull(x)[0], [2, 4]);
    assertClose(pullExp(x)[0], [1, 2]);
  });
});

describe("errors of the derivatives and vmap", () => {
  it("name the leaf and both types", () => {
    const params = { w: x, steps: np.arange(2) };
    assertThrows(() => grad((_, p) => p.w.sum(), 1)(x, params), TypeError, "args[1].steps is int32[2]");
    assertThrows(
      () => jvp((p) => p, [{ w: x }], [{ w: np.ones([3]) }]),
      TypeError,
      "tangents[0].w is float32[3], but primals[0].w is float32[2]",
    );
    assertThrows(() => vjp((a) => ({ y: a }), x)[1]({ z: x }), TypeError, "result is {y: *}, but cotangent is {z: *}");
    assertThrows(() => vmap((p) => p)({ a: x, b: np.ones([3]) }), RangeError, "args[0].a has size 2, but args[0].b");
    assertThrows(() => vmap((p) => p, [{ a: 0 }])({ b: x }), TypeError, "inAxes[0] is {a: *}, but args[0] is {b: *}");
  });

  it("explain the calling forms", () => {
    assertThrows(() => grad(np.sum, { hasAux: true })(x), TypeError, "[value, aux]");
    assertThrows(() => grad(np.sum, { argnum: 0 }), TypeError, "argnums");
    assertThrows(() => grad(np.sum, [0, 0])(x), RangeError, "repeats");
    assertThrows(() => jvp(np.sin, x, x), TypeError, "jvp(f, [x], [dx])");
    assertThrows(() => vmap(np.add, [0])(x, x), TypeError, "1 entries, but the function got 2");
    assertThrows(() => vmap(np.sin, { outAxes: 1 })(x), RangeError, "outAxes");
  });
});

import { assert, assertEquals, assertThrows } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import {
  checkpoint,
  customJvp,
  customVjp,
  grad,
  jacfwd,
  jit,
  jvp,
  lax,
  linearize,
  numpy as np,
  vmap,
} from "../../mod.ts";
import { assertClose } from "../support/arrays.ts";
import { countCompiles, plannedBytes } from "../support/compiles.ts";

const x = np.array([1, 2]);

/** Ways to apply `f` to each element of a vector, which a custom rule must survive. */
const contexts = {
  directly: (f) => f,
  "under jit": (f) => jit(f),
  "under vmap of jit": (f) => vmap(jit(f)),
  "under jit of vmap": (f) => jit(vmap(f)),
  "in a loop": (f) => (a) => lax.map(f, a),
  "in a checkpointed branch": (f) => checkpoint((a) => lax.cond(true, f, np.sin, a)),
};
const slopes = (f) => grad((a) => f(a).sum())(x);

describe("custom rules", () => {
  const applied = customJvp((g, a) => g(a), (g, [a], [da]) => [g(a), da.mul(g(a))], { nondiffArgnums: 0 });
  const scaled = customVjp((a) => a, (a, _) => [a, "kept"], (scale, note, g) => [g.mul(scale * note.length)], {
    nondiffArgnums: [1],
  });
  for (const [name, within] of Object.entries(contexts)) {
    it(`get their nondifferentiable arguments first ${name}`, () => {
      assertClose(slopes(within((a) => applied(np.square, a))), [1, 4]);
      assertClose(slopes(within((a) => scaled(a, 2))), [8, 8]);
      assertClose(slopes(within((a) => scaled(a, 3))), [12, 12]);
    });
  }

  it("may close over what the function does, after that trace has ended", () => {
    const f = (a, s) => customVjp((b) => b.mul(s), (b) => [b.mul(s), null], (_, g) => [g.mul(s).mul(s)])(a);
    const s = np.array([3, 4]);
    for (const g of [jit(f), vmap(f), jit(vmap(f)), vmap(jit(f)), (a, b) => lax.map((p) => f(...p), [a, b])]) {
      assertClose(slopes((a) => g(a, s)), [9, 16]);
    }
  });

  it("take traced arrays and numbers as nondifferentiable arguments", () => {
    const clip = customVjp((_, a) => a, (_, a) => [a, null], (top, _, g) => [np.minimum(g, top)], {
      nondiffArgnums: 0,
    });
    const f = jit((a, top) => clip(top, a).mul(5));
    assertClose(slopes((a) => f(a, 2)), [2, 2]);
    assertClose(slopes((a) => vmap(f)(a, np.array([3, 9]))), [3, 5]);
  });

  it("may branch on values outside jit, and run only when needed", () => {
    const calls = [];
    const f = customVjp(
      (a) => (calls.push("f"), a.item() > 0 ? a : a.neg()),
      (a) => (calls.push("fwd"), [a, a.item()]),
      (value, g) => (calls.push("bwd"), [g.mul(value)]),
    );
    assertClose(f(np.array(-2)), 2);
    assertClose(grad(f)(3), 3);
    assertEquals(calls, ["f", "fwd", "bwd"]);
  });

  it("pass numbers and booleans to the function and to fwd as they are", () => {
    const f = (a, n, negate) => a.mul(negate ? -n : n);
    const g = customVjp(
      f,
      (a, n, negate) => [f(a, n, negate), negate ? -n : n],
      (n, ct) => [ct.mul(2 * n), null, null],
    );
    for (const within of Object.values(contexts)) assertClose(slopes(within((a) => g(a, 3, false))), [6, 6]);
  });

  it("may return a constant that the user then disposes of", () => {
    const f = jit(customVjp((a) => a, (a) => [a, null], () => [np.array([7, 8])]));
    slopes(f).dispose();
    assertClose(slopes(f), [7, 8]);
  });

  it("do not make an eager loop compile again", () => {
    const run = () => slopes((a) => lax.map((b) => scaled(b, 2), a));
    run();
    assertEquals(countCompiles(run), 0);
  });

  it("are checked", () => {
    const withBwd = (bwd) => customVjp(np.sin, (a) => [np.sin(a), a], bwd);
    assertThrows(() => slopes(withBwd((_, g) => g)), TypeError, "bwd must return a list");
    assertThrows(() => slopes(withBwd((_, g) => [g.sum()])), TypeError, "is float32[], but args[0] is float32[2]");
    assertThrows(() => jacfwd(jit(withBwd((_, g) => [g])))(x), TypeError, "forward-mode");
    assertThrows(() => slopes(customJvp(np.sin, ([a]) => a)), TypeError, "[result, tangent]");
    assertThrows(() => slopes(customJvp(np.sin, ([a], [da]) => [a, np.exp(da)])), TypeError, "not linear");
    const shrinking = customJvp(np.sin, ([a], [da]) => [a.sum(), da.sum()]);
    assertThrows(() => slopes(jit(shrinking)), TypeError, "is float32[], but the function returns float32[2]");
    const closing = (a) => customJvp((b) => b.mul(a), ([b], [db]) => [b.mul(a), db])(a);
    for (const f of [closing, jit(closing)]) assertThrows(() => slopes(f), TypeError, "pass it as an argument");
  });
});

describe("forward mode through a customVjp function", () => {
  const f = customVjp(np.sin, (a) => [np.sin(a), np.cos(a)], (slope, g) => [g.mul(slope)]);
  for (const [name, wrap] of Object.entries(contexts)) {
    it(`is refused ${name}, whatever the tangent, and before anything runs`, () => {
      const g = wrap(f), push = (a) => jvp(g, [a], [np.zerosLike(a)])[1];
      assertClose(slopes(g), np.cos(x));
      assertThrows(() => push(x), TypeError, "forward-mode");
      assertThrows(() => jit(push).lower(x), TypeError, "forward-mode");
      assertThrows(() => linearize(g, x)[1](x), TypeError, "forward-mode");
      assertThrows(() => slopes((a) => push(x).mul(a)), TypeError, "forward-mode");
    });
  }

  it("may be transposed, or dropped by jit, as in JAX", () => {
    assertClose(slopes(customJvp(f, (primals, tangents) => jvp(f, primals, tangents))), np.cos(x));
    assertClose(jit((a) => jvp(f, [a], [a])[0])(x), np.sin(x));
  });
});

describe("checkpoint", () => {
  it("lowers the peak memory of a gradient, and keeps its value", () => {
    const block = (h, w) => {
      for (let i = 0; i < 6; i++) h = np.tanh(h.matmul(w));
      return h;
    };
    const measure = (wrap) => {
      const loss = (w, h) => {
        for (let i = 0; i < 6; i++) h = wrap(block)(h, w);
        return h.sum();
      };
      const f = jit(grad(loss)), args = [np.eye(8), np.full([1024, 8], 0.5)];
      const bytes = plannedBytes(() => f(...args));
      return [f(...args), bytes];
    };
    const [plain, plainBytes] = measure((f) => f), [recomputed, recomputedBytes] = measure(checkpoint);
    assertClose(recomputed, plain, { rtol: 1e-4 });
    assert(recomputedBytes < 0.6 * plainBytes, `${recomputedBytes} bytes, against ${plainBytes} without it`);
  });

  it("takes static arguments", () => {
    const f = checkpoint((a, name) => np[name](a), { staticArgnums: 1 });
    assertClose(slopes((a) => f(a, "square")), [2, 4]);
  });
});

describe("a constant zero tangent from a customJvp rule", () => {
  const frozen = customJvp((a) => a, ([a]) => [a, np.zerosLike(a)]);
  const doubled = customVjp((a) => a.mul(2), (a) => [a.mul(2), null], (_, g) => [g.mul(2)]);
  for (const [name, wrap] of Object.entries(contexts)) {
    it(`may flow into a customVjp function ${name}`, () => {
      assertClose(slopes(wrap((a) => doubled(frozen(a)).mul(a))), [2, 4]);
      assertClose(slopes((a) => wrap(doubled)(frozen(a)).mul(a)), [2, 4]);
      const curved = wrap((a) => doubled(frozen(a)).mul(a).mul(a));
      assertClose(slopes(grad((a) => curved(a).sum())), [8, 16]);
    });
  }
});

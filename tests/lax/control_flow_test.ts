import { assert, assertEquals, assertStringIncludes, assertThrows } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { grad, jit, lax, makeJaxpr, nn, numpy as np, ShapeDtypeStruct, vmap } from "../../mod.ts";
import { assertClose } from "../support/arrays.ts";
import { countCompiles, plannedBytes } from "../support/compiles.ts";

const xs = np.array([1, 2, 3]);

function assertMentions(f, ...parts) {
  const { message } = assertThrows(f, Error);
  for (const part of parts) assertStringIncludes(message, part);
}

describe("the programs of loops", () => {
  it("have one size for any number of steps, under every transform", () => {
    const size = (length) => {
      const swing = (k) => lax.scan(([p, v]) => [[p.add(v), v.sub(p.mul(k))], p], [k, k], null, length)[1].sum();
      return jit(vmap(grad(grad(swing)))).lower(xs).jaxpr.toString().split("\n").length;
    };
    assertEquals(size(100_000), size(11_111));
  });

  it("repeat the body when unrolled", () => {
    const kernels = (unroll) => {
      const f = (w) => lax.foriLoop(0, 8, (_, h) => h.matmul(w), w, { unroll });
      return jit(f).lower(np.ones([64, 64])).kernels.filter(({ kind }) => kind === "matmul").length;
    };
    assertEquals([1, 2, 3, true].map(kernels), [1, 2, 5, 8]);
  });

  it("are not compiled again for a fresh closure, which may capture new arrays", () => {
    const run = (scale, start) => {
      const w = np.array([scale]);
      const loss = (a) => lax.scan((c, x) => [c.mul(w).add(x), null], a, xs)[0].sum();
      return [
        grad(loss)(w),
        lax.whileLoop((c) => c.lt(20), (c) => c.add(w.sum()), start),
        lax.cond(start > 1, (n) => w.mul(n), (n) => w.add(n), start),
      ].map((result) => result.sum().item());
    };
    assertEquals(run(2, 1), [8, 21, 3]);
    assertEquals(countCompiles(() => assertEquals(run(3, 2), [27, 20, 6])), 0);
  });

  it("drop stacks and carries that nothing uses", () => {
    const f = (a) => lax.scan(([p, q], x) => [[p.add(x), np.sin(q)], np.cos(p)], [a, a], xs)[0][0];
    assertEquals(String(makeJaxpr(jit(f))(1)).match(/sin|cos/), null);
  });
});

describe("the gradient of an LSTM", () => {
  const [steps, batch, hidden] = [200, 2, 128];
  const cell = jit((w, [h, c], x) => {
    const [i, f, g, o] = np.split(np.concatenate([h, x], 1).matmul(w.T), 4, 1);
    const next = nn.sigmoid(f).mul(c).add(nn.sigmoid(i).mul(np.tanh(g)));
    return [nn.sigmoid(o).mul(np.tanh(next)), next];
  });
  const start = () => [np.zeros([batch, hidden]), np.zeros([batch, hidden])];
  const losses = {
    "closed over": (w, inputs) => lax.scan((s, x) => [cell(w.mul(2), s, x), null], start(), inputs)[0][0].sum(),
    carried: (w, inputs) => lax.scan(([v, s], x) => [[v, cell(v, s, x)], null], [w, start()], inputs)[0][1][0].sum(),
    "used in a branch": (w, inputs) =>
      lax.scan((s, x) => [lax.cond(x.sum().gt(0), () => cell(w, s, x), () => s), null], start(), inputs)[0][0].sum(),
  };
  for (const [name, loss] of Object.entries(losses)) {
    it(`holds no copy for each step of weights that are ${name}`, () => {
      const w = ShapeDtypeStruct([4 * hidden, 2 * hidden], "float32");
      const inputs = ShapeDtypeStruct([steps, batch, hidden], "float32");
      const copies = plannedBytes(() => jit(grad(loss)).lower(w, inputs)) / (4 * w.size);
      assert(copies < steps / 10, `it takes the memory of ${copies} copies`);
    });
  }
});

describe("numbers in loops and branches", () => {
  it("take the dtype that the body gives them, also under jit", () => {
    const total = (start, values) => lax.scan((sum, x) => [sum.add(x), null], start, values)[0];
    for (const f of [total, jit(total)]) {
      const dtypes = [[0, "int32"], [0.5, "int32"], [0, "float16"], [0, "float64"]]
        .map(([start, dtype]) => f(start, xs.astype(dtype)).dtype);
      assertEquals(dtypes, ["int32", "float32", "float16", "float64"]);
    }
    assertEquals(lax.whileLoop((i) => i.lt(3), (i) => i.add(1), 0).dtype, "float32");
  });

  it("bound a loop under jit without a new compilation", () => {
    const power = jit((a, n) => lax.foriLoop(0, n, (_, p) => p.mul(a), 1));
    assertClose(power(2, 3), 8);
    assertEquals(countCompiles(() => assertClose(power(2, 5), 32)), 0);
    assertThrows(() => power(2, 2.5), TypeError, "whole number");
  });
});

describe("errors of loops and branches", () => {
  it("name a carry whose type changes, both types and the remedy", () => {
    const init = { steps: np.arange(2), h: xs }, halve = (s) => ({ ...s, steps: s.steps.div(2) });
    const parts = ["carry.steps", "int32[2]", "float32[2]", "astype"];
    assertMentions(() => lax.scan((s) => [halve(s), null], init, xs), "lax.scan", ...parts);
    assertMentions(() => lax.whileLoop(() => false, halve, init), "lax.whileLoop", ...parts);
    assertMentions(() => lax.foriLoop(0, 2, (_, s) => halve(s), init), "lax.foriLoop", ...parts);
    assertMentions(() => lax.scan((sum) => [sum.add(xs), null], 0, xs), "float32[]", "float32[3]", "np.zeros");
    assertMentions(
      () => lax.scan((s) => [{ ...s, h: [xs] }, null], init, xs),
      "{h: *, steps: *}",
      "{h: [*], steps: *}",
    );
  });

  it("name the leaf on which branches disagree", () => {
    const disagree = () => lax.cond(true, () => ({ y: xs }), () => ({ y: np.arange(3) }));
    assertMentions(disagree, "result.y is int32[3] in the false branch", "float32[3] in the true branch", "astype");
    assertMentions(() => lax.switch(0, [() => [xs], () => [xs], () => xs]), "branch 0", "[*]", "branch 2");
  });

  it("name the leaf that reverse mode cannot reach through a while loop", () => {
    const grow = (a) => lax.whileLoop((s) => s.v.sum().lt(99), (s) => ({ v: s.v.mul(a) }), { v: a }).v.sum();
    for (const f of [grad(grow), jit(grad(grow)), grad(jit(grow))]) {
      assertMentions(() => f(xs), "carry.v", "float32[3]", "lax.scan", "jvp");
    }
  });

  it("explain the calling forms", () => {
    assertMentions(() => lax.scan((c) => c, 0, xs), "[carry, y]");
    assertMentions(() => lax.scan((c) => [c, c], 0, null), "length");
    assertMentions(() => lax.scan((c) => [c, c], 0, xs, 4), "length is 4", "float32[3]");
    assertMentions(() => lax.scan((c) => [c, c], 0, [1, 2]), "np.array");
    assertMentions(() => lax.scan((c) => [c, c], 0, xs, { unroll: -1 }), "unroll");
    assertMentions(() => lax.switch(0.5, [np.sin], xs), "integer");
    assertMentions(() => lax.switch(0, []), "one or more");
    assertMentions(() => lax.scan(() => {}, 0, xs), "returned undefined");
    const upTo300 = (lower) => lax.foriLoop(lower, 300, (_, c) => c, 0), narrow = np.array(0, { dtype: "uint8" });
    for (const f of [upTo300, jit(upTo300)]) assertMentions(() => f(narrow), "300", "uint8");
    assertMentions(() => lax.associativeScan((a) => a.sum(), xs), "return the type");
  });
});

describe("a carry that starts as NaN", () => {
  it("settles like any other number", () => {
    const [last, before] = lax.scan((c, v) => [np.fmax(c, v), c], NaN, xs);
    assertClose(last, 3);
    assertClose(before, [NaN, 1, 2]);
  });
});

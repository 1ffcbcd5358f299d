import { assert, assertEquals, assertMatch, assertStringIncludes, assertThrows } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { checkpoint, debug, grad, jit, lax, numpy as np, ShapeDtypeStruct, tree } from "../../../mod.ts";
import { CPU_ONLY, USES } from "../../primitives/uses.ts";
import { assertClose } from "../../support/arrays.ts";
import { findJax, runInJaxlib } from "../../support/xla.ts";

const x = np.array([[0.83, 0.22, 0.37], [0.16, 0.71, 0.28], [0.44, 0.11, 0.93]]);
const textOf = (f, ...args) => jit(f).lower(...args).asText("stablehlo");
const signatureOf = (text) => /@main(.*) \{$/m.exec(text)[1];

describe("an exported module", () => {
  it("takes the arrays among the arguments, and builds in numbers and closures", () => {
    const f = ({ w, rate }, counts) => [w.mul(rate).add(x), counts.sum()];
    const text = textOf(f, { w: x, rate: 0.5 }, new ShapeDtypeStruct([7], "uint8"));
    assertMatch(
      signatureOf(text),
      /^\(%\d+: tensor<3x3xf32>, %\d+: tensor<7xui8>\) -> \(tensor<3x3xf32>, tensor<ui32>\)$/,
    );
  });

  it("keeps loops as loops", () => {
    const lines = (length) => textOf((y) => lax.foriLoop(0, length, (_, z) => np.sin(z), y), x).split("\n");
    assertEquals(lines(1000).length, lines(10).length);
    assertEquals(lines(1000).filter((line) => line.includes("stablehlo.while")).length, 1);
  });

  it("asks for full precision unless told otherwise", () => {
    assertStringIncludes(textOf((y) => y.matmul(y), x), "precision HIGHEST");
    assert(!textOf((y) => np.matmul(y, y, { precision: "default" }), x).includes("HIGHEST"));
  });

  it("passes no array through a barrier, after which XLA may overwrite it too soon", () => {
    const recomputed = grad((y) => checkpoint((a, b) => np.sin(a).mul(b.sum(0)))(y, y).sum());
    for (const f of [recomputed, (y) => y.mul(np.sin(np.arange(2 ** 15)).sum())]) {
      assertEquals(textOf(f, x).match(/(?<=optimization_barrier.* : ).*/g), ["(tensor<i1>) -> (tensor<i1>)"]);
    }
  });

  it("finds an extreme's position before comparing with it, since XLA may compute an array twice", () => {
    const searches = (f) => textOf((y) => f(np.sin(y)), x).match(/%\d+, %\d+ = "stablehlo.reduce"/g)?.length ?? 0;
    const own = [grad((y) => y.max()), (y) => y.le(y.min(1, { keepdims: true })), (y) => y.max(0).eq(y)];
    const others = [(y) => y.sub(y.max()), (y) => y.eq(y.max(1)), (y) => y.T.eq(y.max())];
    assertEquals([own.map(searches), others.map(searches)], [[1, 1, 1], [0, 0, 0]]);
  });

  it("marks donated arguments", () => {
    const text = jit((a, b) => [a.sum(), b.mul(2)], { donateArgnums: 1 }).lower(x, x).asText();
    assertMatch(signatureOf(text), /xf32>, %\d+: tensor<3x3xf32> \{tf.aliasing_output = 1 : i32\}\)/);
  });

  it("refuses by name what XLA cannot do", () => {
    for (const name of CPU_ONLY) assertThrows(() => textOf(USES[name], x), TypeError, "XLA has no such operation");
    assertThrows(() => textOf(np.linalg.eigvals, x), TypeError, "eig ");
    assertThrows(() => textOf((y) => (debug.print("{}", y), y), x), TypeError, "Cannot export debug.print");
    assertThrows(() => jit(np.sin).lower(x).asText("hlo"), RangeError, 'the only one is "stablehlo"');
  });
});

const python = findJax();
if (python) {
  describe("jaxlib", () => {
    it("gives our results for a use of every primitive, and for a gradient through a loop", async () => {
      const parts = (y) => y.dtype.startsWith("complex") ? [np.real(y), np.imag(y)] : [y.astype("float32")];
      const looped = grad((y) => lax.scan((total, row) => [np.tanh(total.mul(row)), null], y.get(0), y)[0].sum());
      const uses = Object.entries({ ...USES, looped })
        .filter(([name]) => !CPU_ONLY.includes(name) && !/callback|checkError/i.test(name));
      const vector = (use, y) => np.concatenate(tree.leaves(use(y)).flatMap(parts).map((part) => part.ravel()));
      const program = jit((y) => uses.map(([, use]) => vector(use, y)));
      const [{ results }] = await runInJaxlib(python, [{ text: program.lower(x).asText(), args: [x] }]);
      const failures = program(x).flatMap((ours, i) => {
        try {
          assertClose(ours, results[i], { rtol: 2e-4, atol: 2e-5 });
          return [];
        } catch ({ message }) {
          return `${uses[i][0]}: ${message}`;
        }
      });
      assertEquals(failures, []);
    });

    it("saves memory by checkpoints", async () => {
      const layer = (y, w) => y.add(np.tanh(np.tanh(y.matmul(w)).matmul(w.T)));
      const args = [np.ones([256, 4]), np.full([4, 64], 0.01)];
      const modules = [layer, checkpoint(layer)].map((each) => {
        const loss = (y, w) => np.square(Array(12).fill(w).reduce((y, w) => each(y, w), y)).sum();
        return { text: textOf(grad(loss, { argnums: 1 }), ...args), args };
      });
      const [stored, recomputed] = await runInJaxlib(python, modules);
      assertClose(np.array(recomputed.results[0]), stored.results[0], { rtol: 1e-4 });
      assert(recomputed.scratchBytes < stored.scratchBytes / 2, `${recomputed.scratchBytes}, ${stored.scratchBytes}`);
    });
  });
}

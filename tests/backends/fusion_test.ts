import { assert, assertEquals } from "@std/assert";
import { grad, jit, lax, nn, numpy as np, random, tree } from "../../mod.ts";
import { assertClose } from "../support/arrays.ts";
import { describeOnDevices } from "../support/devices.ts";

const normal = (seed, shape) => random.normal(random.key(seed), shape);

/** Asserts which kernels `f` compiles to, and that they give what `f` gives one operation at a time. */
function assertKernels(f, args, kinds) {
  const { kernels } = jit(f).lower(...args);
  assertEquals(kernels.map(({ kind }) => kind), kinds, kernels.map(({ text }) => text).join("\n"));
  tree.map((fused, plain) => assertClose(fused, plain, { rtol: 1e-4, atol: 1e-4 }), jit(f)(...args), f(...args));
  return kernels;
}

describeOnDevices("fusion", (it) => {
  it("makes SELU one kernel", () => {
    const selu = (x) => np.where(x.gt(0), x, np.exp(x).mul(1.67).sub(1.67)).mul(1.05);
    assertKernels(selu, [normal(0, [1001])], ["kernel"]);
    assertKernels(nn.selu, [normal(0, [1001])], ["kernel"]);
  });

  it("makes a row softmax one kernel", () => {
    const byHand = (x) => {
      const e = np.exp(x.sub(x.max(-1, { keepdims: true })));
      return e.div(e.sum(-1, { keepdims: true }));
    };
    for (const f of [byHand, (x) => nn.softmax(x), (x) => nn.logSoftmax(x)]) {
      assertKernels(f, [normal(0, [3, 11, 1024])], ["kernel"]);
    }
  });

  it("makes a layer norm one kernel", () => {
    const layerNorm = (x, gain, bias) =>
      x.sub(x.mean(-1, { keepdims: true })).div(np.sqrt(x.var(-1, { keepdims: true }).add(1e-5))).mul(gain).add(bias);
    assertKernels(layerNorm, [normal(0, [33, 256]), normal(1, [256]), normal(2, [256])], ["kernel"]);
  });

  it("makes an Adam update one kernel, with the step count as an argument", () => {
    const adam = (x, g, m, v, t) => {
      const mean = m.mul(0.9).add(g.mul(0.1)), square = v.mul(0.999).add(g.mul(g).mul(0.001));
      const [top, bottom] = [[mean, 0.9], [square, 0.999]].map(([y, b]) => y.div(np.subtract(1, np.power(b, t))));
      return [x.sub(top.div(np.sqrt(bottom).add(1e-8)).mul(0.01)), mean, square];
    };
    const [x, g, m] = [0, 1, 2].map((seed) => normal(seed, [200, 130]));
    assertKernels(adam, [x, g, m, np.abs(x), 7], ["kernel"]);
  });

  it("fuses bias and activation into the matmul", () => {
    for (const activation of [nn.relu, nn.gelu, np.tanh]) {
      const args = [normal(0, [2, 33, 20]), normal(1, [20, 48]), normal(2, [48])];
      assertKernels((x, w, b) => activation(x.matmul(w).add(b)), args, ["matmul"]);
    }
  });

  it("reads transposed and sliced operands in place", () => {
    assertKernels((x, y) => x.T.matmul(y.get("::-1", "1:")), [normal(0, [20, 32]), normal(1, [20, 17])], ["matmul"]);
  });

  it("fuses a momentum update into the gradient's matmul", () => {
    const step = (w, v, x) => {
      const next = v.mul(0.9).add(grad((a) => np.tanh(x.matmul(a)).sum())(w));
      return [w.sub(next.mul(0.1)), next];
    };
    assertKernels(step, [normal(0, [24, 32]), normal(1, [24, 32]), normal(2, [16, 24])], ["matmul", "matmul"]);
  });

  it("stores a sum of large arrays that several kernels read", () => {
    const f = (x, w) => {
      const residual = x.add(x.matmul(w));
      return residual.add(nn.softmax(residual).matmul(w));
    };
    const kernels = assertKernels(f, [normal(0, [16, 32]), normal(1, [32, 32])], ["matmul", "kernel", "matmul"]);
    assert(!kernels[2].text.includes("in0"), kernels[2].text);
  });

  it("joins axes that walk memory as one", () => {
    const [kernel] = assertKernels((x) => np.sin(x).add(x), [normal(0, [50, 7, 3])], ["kernel"]);
    assert(kernel.text.startsWith("kernel over [1050]"), kernel.text);
  });

  it("computes a repeated expression once, and an unused one never", () => {
    const f = (x) => {
      np.sort(x);
      return x.matmul(x).add(x.matmul(x));
    };
    assertKernels(f, [normal(0, [16, 16])], ["matmul"]);
  });

  it("updates a loop's array in place, even when the old one is read afterwards", () => {
    const f = (table, xs) => lax.scan((t, i) => [t.at(i).add(t.get(0)), t.get(i)], table, xs);
    const args = [normal(0, [50_000]), np.array([3, 0, 3, 7], { dtype: np.int32 })];
    const inLoop = jit(f).lower(...args).kernels.map(({ text }) => text).filter((text) => text.startsWith("loop"));
    assert(inLoop.length > 0 && inLoop.every((text) => !text.includes("over [50000]")), inLoop.join("\n"));
    const [first, third, seventh] = [0, 3, 7].map((i) => args[0].get(i).item());
    assertClose(jit(f)(...args)[1], [third, first, third + first, seventh]);
  });

  it("runs one operation on more arrays than a step can bind", () => {
    const cases = Array.from({ length: 70 }, (_, i) => np.array([i, -i]));
    assertClose(lax.selectN(np.array([69, 3], np.int32), ...cases), [69, -3]);
    const shape = Array(70).fill(1).fill(2, 0, 3), x = np.arange(8).reshape(shape);
    const at = shape.map((size) => np.array([size - 1, 0], np.int32));
    assertClose(x.get(...at), [7, 0]);
    assertClose(x.at(...at).add(10).ravel(), [10, 1, 2, 3, 4, 5, 6, 17]);
  });

  it("compiles a very long chain without overflowing the stack", () => {
    const chain = (x) => {
      for (let i = 0; i < 1500; i++) x = np.flip(x.add(1));
      return x;
    };
    assertClose(jit(chain)(np.array([0, 1, 2])), [1500, 1501, 1502]);
  });
});

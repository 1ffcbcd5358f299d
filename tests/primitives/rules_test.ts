import { assertThrows } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { lax, linearTranspose, numpy as np, scipy } from "../../mod.ts";
import { assertClose } from "../support/arrays.ts";

describe("transposing a function that is not linear", () => {
  const x = np.array([[1, -2], [3, 4]]);
  const FUNCTIONS = {
    select: (y) => np.where(y.gt(0), y, 0),
    gather: (y) => y.get(np.argmax(y, 0)),
    scatter: (y) => y.at(np.argmax(y, 0)).add(y),
    ldexp: (y) => np.ldexp(y, y.astype("int32")),
    dotGeneral: (y) => y.matmul(y),
    convolution: (y) => np.convolve(y.get(0), y.get(1)),
    triangularSolve: (y) => scipy.linalg.solveTriangular(y, x),
  };
  for (const [name, f] of Object.entries(FUNCTIONS)) {
    it(`names the operand of ${name} that should be constant`, () => {
      assertThrows(() => linearTranspose(f, x)(f(x)), TypeError, `Cannot transpose ${name}: it is not linear in`);
    });
  }
});

describe("a product with a preferred dtype", () => {
  it("keeps the range of bfloat16 and the digits of float16", () => {
    const dot = (a, b, dtype, preferredElementType) =>
      lax.dot(np.array(a, { dtype }), np.array(b, { dtype }), { preferredElementType });
    assertClose(dot([2 ** 20], [2 ** -10], "bfloat16", "float16"), 1024);
    assertClose(dot([1025, 1024], [1, -1], "float16", "bfloat16"), 1);
  });
});

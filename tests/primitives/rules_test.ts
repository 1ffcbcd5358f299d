import { assertThrows } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { grad, jacfwd, jacrev, lax, linearTranspose, numpy as np, scipy } from "../../mod.ts";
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

  it("multiplies complex operands before it drops the imaginary part", () => {
    const z = lax.complex(np.array([1, 2]), np.array([3, 4]));
    assertClose(lax.dot(z, z, { preferredElementType: "float32" }), -20);
  });
});

describe("polygamma", () => {
  it("has a derivative in its argument, and refuses one in its order", () => {
    assertClose(grad(lax.polygamma, { argnums: 1 })(1, 2), -0.4041138);
    assertThrows(() => grad(lax.polygamma)(1, 2), TypeError, "polygamma has no derivative with respect to its order");
  });
});

describe("derivatives where JAX's are not the true ones", () => {
  it("of a complex positive definite solve agree in both modes", () => {
    const a = lax.complex(np.array([[4, 1], [1, 3]]), np.array([[0, 2], [-2, 0]])), b = np.array([1, 2]);
    const solver = (assumeA) => (y) => np.imag(scipy.linalg.solve(a, y.astype("complex64"), { assumeA }));
    for (const jacobian of [jacfwd, jacrev]) assertClose(jacobian(solver("pos"))(b), [[0, -2 / 7], [2 / 7, 0]]);
    assertClose(jacrev(solver("gen"))(b), [[0, -2 / 7], [2 / 7, 0]]);
  });

  it("of a maximum follow an update that is clipped into range", () => {
    const indices = np.array([-9, 7], { dtype: "int32" });
    const total = (updates) => np.array([1, 2, 3]).at(indices).max(updates, { mode: "clip" }).sum();
    assertClose(grad(total)(np.array([0, 5])), [0, 1]);
  });

  it("of ldexp are the power of two at zero too", () => {
    assertClose(grad((x) => np.ldexp(x, 3))(0), 8);
  });
});

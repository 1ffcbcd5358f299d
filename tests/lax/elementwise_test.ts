/** How the elementwise operations of `lax` treat JavaScript numbers, options and bad operands. */
import { assertEquals, assertThrows } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { grad, jit, lax, linearTranspose, numpy as np, vmap } from "../../mod.ts";
import { assertClose } from "../support/arrays.ts";

describe("elementwise operations", () => {
  it("give a number the dtype of the array beside it, also under jit", () => {
    const x = np.array([1, 2], { dtype: "int8" });
    for (const add of [lax.add, jit(lax.add)]) assertEquals(add(3, x).dtype, "int8");
    assertEquals(lax.add(1, 2).dtype, "float32");
    assertEquals(lax.shiftLeft(1, 4).dtype, "int32");
    assertThrows(() => lax.add(x, 0.5), TypeError, "differ in dtype");
  });

  it("make a converted number an ordinary array", () => {
    const half = np.ones([1], { dtype: "float16" });
    assertEquals(jit((n) => half.add(lax.convertElementType(n, "float32")))(2).dtype, "float32");
  });

  it("multiply in the dtype that is asked for", () => {
    const x = np.array([100], { dtype: "int8" }), product = lax.mul(x, x, { outDtype: "int32" });
    assertEquals([product.dtype, product.item()], ["int32", 10000]);
  });

  it("map a scalar against an unmapped matrix", () => {
    const m = np.array([[1, 2], [3, 4]]);
    assertClose(vmap((s) => lax.sub(m, s))(np.array([1, 2])), [[[0, 1], [2, 3]], [[-1, 0], [1, 2]]]);
  });

  it("sum the cotangent of a broadcast operand that nothing else touches", () => {
    assertClose(grad((x) => lax.add(x, np.zeros([3, 2])).sum())(np.ones([1, 2])), [[3, 3]]);
  });

  it("refuse options and values that they do not know", () => {
    assertThrows(() => lax.exp(1, { accuracy: "highest" }), TypeError, 'unknown option "accuracy"');
    assertThrows(() => lax.round(1, 2), RangeError, "roundingMethod");
    assertThrows(() => lax.integerPow(2, 0.5), TypeError, "whole number");
    assertThrows(() => lax.reducePrecision(1, 0, 3), RangeError, "exponent bits");
    assertThrows(() => lax.bitcastConvertType(true, "uint8"), TypeError, "integers or real floats");
    assertThrows(() => lax.select(np.ones([1]), 1, 2), TypeError, "bools");
    assertThrows(() => lax.sin([1, 2]), TypeError, "np.array");
    assertThrows(() => linearTranspose((x) => lax.mul(x, x), np.ones([1]))(np.ones([1])), TypeError, "linear");
  });
});

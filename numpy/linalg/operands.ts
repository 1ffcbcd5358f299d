/** Prepares the operands of matrix functions: their dtypes, ranks and batch axes. */
import type { ArrayLike, NDArray } from "../../core/array.ts";
import { asColumn, batchOf, checkMatrix, elementOf, matrixSize, withBatch } from "../../primitives/linalg/matrices.ts";
import { sideBySide } from "../../primitives/linalg/primitive.ts";
import { commonShape, promoteInexact } from "../promotion.ts";

/** `a` as a stack of floating-point or complex matrices. */
export function toMatrix(caller: string, a: ArrayLike, kind: "square" | "any" = "any"): NDArray {
  return checkMatrix(caller, promoteInexact(caller, a)[0], kind);
}

/** A square matrix and its right-hand sides, in one dtype. */
export function toSystem(caller: string, a: ArrayLike, b: ArrayLike): [a: NDArray, b: NDArray] {
  const [matrix, sides] = promoteInexact(caller, a, b);
  return [checkMatrix(caller, matrix, "square"), sides];
}

/**
 * Solves for `b`, which holds vectors or matrices, with the batch axes broadcast. `solve` gets the `factors`, of which
 * the first is a matrix and all have its batch axes, and then the right-hand sides. Sides that share a matrix are
 * solved together.
 */
export function solveBroadcast(
  caller: string,
  factors: readonly NDArray[],
  b: NDArray,
  holdsVectors: boolean,
  solve: (...operands: NDArray[]) => NDArray,
): NDArray {
  const [a] = factors, size = matrixSize(a)[0], sides = holdsVectors ? asColumn(b) : b, rank = a.ndim - 2;
  if (sides.ndim < 2 || matrixSize(sides)[0] !== size) {
    throw new TypeError(
      `${caller}: cannot solve ${a.aval} for ${b.aval}; b must have the shape [${size}] or [..., ${size}, k], so give ` +
        `a stack of vectors a last axis of size 1`,
    );
  }
  const batch = commonShape(caller, [batchOf(a), batchOf(sides)]), shared = batch.length - rank;
  const operands = factors.map((factor) => withBatch(factor, batch.slice(shared), factor.ndim - rank));
  const solveFor = (wide: NDArray): NDArray => solve(...operands, wide), all = withBatch(sides, batch);
  const x = shared > 0 ? sideBySide(all, shared, solveFor) : solveFor(all);
  return holdsVectors ? elementOf(x, 0) : x;
}

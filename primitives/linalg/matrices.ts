/** Operations on the last two axes of arrays, in which derivative rules and matrix functions are written. */
import type { NDArray } from "../../core/array.ts";
import { scalar } from "../../core/concrete.ts";
import { type DType, isComplex } from "../../core/dtype.ts";
import { range, type Shape } from "../../core/shape.ts";
import { add, mul } from "../arithmetic.ts";
import { conj, real } from "../complex.ts";
import { convertElementType } from "../convert.ts";
import { dotGeneral } from "../dot.ts";
import { like } from "../elementwise.ts";
import { eq, ge, le, select } from "../logic.ts";
import { broadcastInDim, iota, moveAxis, reshape } from "../shape.ts";
import { sliceInDim } from "../slicing.ts";

/** Returns `x` if it is a stack of matrices, square ones if asked, and otherwise throws on behalf of `caller`. */
export function checkMatrix(caller: string, x: NDArray, kind: "square" | "any" = "any"): NDArray {
  if (x.ndim >= 2 && (kind === "any" || x.shape.at(-1) === x.shape.at(-2))) return x;
  const [noun, shape] = kind === "square" ? ["square matrix", "[..., n, n]"] : ["matrix", "[..., m, n]"];
  throw new TypeError(`${caller}: expected a ${noun} or a stack of them, shaped ${shape}, but got ${x.aval}`);
}

/** The number of rows and of columns. */
export function matrixSize(x: NDArray): [rows: number, columns: number] {
  return [x.shape[x.ndim - 2], x.shape[x.ndim - 1]];
}

/** The axes before the last two. */
export function batchOf(x: NDArray): Shape {
  return x.shape.slice(0, -2);
}

/** `x` converted to the dtype of `model`. */
export function typedLike(model: NDArray, x: NDArray): NDArray {
  return x.dtype === model.dtype ? x : convertElementType(x, model.dtype);
}

/** The complex conjugate of an array of any dtype. */
export function conjugate(x: NDArray): NDArray {
  return isComplex(x.dtype) ? conj(x) : x;
}

/** The real part of an array of any dtype. */
export function realPart(x: NDArray): NDArray {
  return isComplex(x.dtype) ? real(x) : x;
}

/** The transpose of each matrix. */
export function swapped(x: NDArray): NDArray {
  return moveAxis(x, x.ndim - 1, x.ndim - 2);
}

/** The conjugate transpose of each matrix. */
export function adjoint(x: NDArray): NDArray {
  return swapped(conjugate(x));
}

/** The mean of each matrix and its adjoint. */
export function symmetrized(x: NDArray): NDArray {
  return mul(add(x, adjoint(x)), like(x, 0.5));
}

/** The product, from the left, of stacks of matrices with one batch shape. */
export function chain(...factors: NDArray[]): NDArray {
  const batch = range(factors[0].ndim - 2), rank = batch.length;
  return factors.reduce((a, b) => dotGeneral(a, b, [[[rank + 1], [rank]], [batch, batch]]));
}

/** Each vector as a matrix of one row. */
export function asRow(x: NDArray): NDArray {
  return reshape(x, x.shape.toSpliced(-1, 0, 1));
}

/** Each vector as a matrix of one column. */
export function asColumn(x: NDArray): NDArray {
  return reshape(x, [...x.shape, 1]);
}

/** Each scalar as a matrix of one element. */
export function asMatrix(x: NDArray): NDArray {
  return reshape(x, [...x.shape, 1, 1]);
}

/** Some rows of each matrix. */
export function rowsOf(x: NDArray, start: number, end: number): NDArray {
  return sliceInDim(x, start, end, 1, x.ndim - 2);
}

/** Some columns of each matrix, or some elements of each vector. */
export function columnsOf(x: NDArray, start: number, end: number): NDArray {
  return sliceInDim(x, start, end, 1, x.ndim - 1);
}

/** The element at `index` of each vector; a negative one counts from the end. */
export function elementOf(x: NDArray, index: number): NDArray {
  const at = index < 0 ? index + x.shape[x.ndim - 1] : index;
  return reshape(columnsOf(x, at, at + 1), x.shape.slice(0, -1));
}

/** `compare(row + offset, column)` throughout `shape`. */
function positions(shape: Shape, compare: typeof eq, offset: number = 0): NDArray {
  const [row, column] = [2, 1].map((back) => iota("int32", shape, shape.length - back));
  return compare(offset === 0 ? row : add(row, scalar(offset, "int32")), column);
}

/** True on the diagonal. */
export function isDiagonal(shape: Shape): NDArray {
  return positions(shape, eq);
}

/** Ones on the diagonal. */
export function identity(shape: Shape, dtype: DType): NDArray {
  return convertElementType(isDiagonal(shape), dtype);
}

/** `x` where `mask` is true, and otherwise zero. */
export function masked(mask: NDArray, x: NDArray): NDArray {
  return select(mask, x, like(x, 0));
}

/** Each matrix with zeros above the diagonal that is `offset` places over the main one. */
export function lowerPart(x: NDArray, offset: number = 0): NDArray {
  return masked(positions(x.shape, ge, offset), x);
}

/** Each matrix with zeros below the diagonal that is `offset` places over the main one. */
export function upperPart(x: NDArray, offset: number = 0): NDArray {
  return masked(positions(x.shape, le, offset), x);
}

/** The diagonal of each matrix that is `offset` places over the main one. */
export function diagonalOf(x: NDArray, offset: number = 0): NDArray {
  const [m, n] = matrixSize(x), flat = reshape(x, [...batchOf(x), m * n]);
  const count = offset < 0 ? Math.min(m + offset, n) : Math.min(m, n - offset),
    start = offset < 0 ? -offset * n : offset;
  if (count <= 0) return columnsOf(flat, 0, 0);
  return sliceInDim(flat, start, start + (count - 1) * (n + 1) + 1, n + 1, flat.ndim - 1);
}

/** `x`, whose last `rank` axes stay as they are, with its other axes broadcast to `batch`. */
export function withBatch(x: NDArray, batch: Shape, rank: number = 2): NDArray {
  const shape = [...batch, ...x.shape.slice(x.ndim - rank)];
  return broadcastInDim(x, shape, range(x.ndim).map((axis) => axis + shape.length - x.ndim));
}

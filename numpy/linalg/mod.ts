/**
 * Linear algebra on the last two axes of arrays; any axes before them are a batch.
 * @module
 */
export { matmul, tensordot, vecdot } from "../products.ts";
export { matrixTranspose } from "../shapes.ts";
export * from "./decompositions.ts";
export * from "./determinant.ts";
export * from "./least_squares.ts";
export * from "./norms.ts";
export * from "./products.ts";
export * from "./solve.ts";

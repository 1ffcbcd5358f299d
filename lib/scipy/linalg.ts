/**
 * SciPy's linear algebra: factorizations and their solvers, functions of matrices, and special matrices.
 * @module
 */
export * from "./linalg/factorizations.ts";
export * from "./linalg/functions.ts";
export * from "./linalg/named_matrices.ts";
export * from "./linalg/solvers.ts";
export * from "./linalg/spectral.ts";
export * from "./linalg/structured.ts";

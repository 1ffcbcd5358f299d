/**
 * The strict layer under `numpy`: operations that neither promote dtypes nor add axes, and structured control flow.
 * @module
 */
import "../numpy/methods.ts";

export * from "./control_flow.ts";
export * from "./convolution.ts";
export * from "./dot.ts";
export * from "./elementwise.ts";
export * from "./fft.ts";
export { customLinearSolve, type CustomLinearSolveOptions, type Solver } from "./implicit/linear_solve.ts";
export { customRoot, type CustomRootOptions } from "./implicit/root.ts";
export * from "./indexing.ts";
export * as linalg from "./linalg.ts";
export type { Operand } from "./operands.ts";
export * from "./parallel.ts";
export * from "./reductions.ts";
export * from "./shapes.ts";
export * from "./sorting.ts";
export * from "./special.ts";

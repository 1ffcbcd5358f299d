/**
 * The parts of SciPy that JAX offers for special functions, linear algebra and probability distributions.
 * @module
 */
export * as linalg from "./linalg.ts";
export * as special from "./special.ts";
export * as stats from "./stats.ts";

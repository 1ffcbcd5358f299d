/**
 * The special functions of `jax.scipy.special`. Each promotes its arguments to floats and broadcasts them.
 * @module
 */
import "../../numpy/methods.ts";

export { logsumexp } from "../nn/logsumexp.ts";
export * from "./special/bessel.ts";
export * from "./special/entropy.ts";
export * from "./special/gamma.ts";
export * from "./special/normal.ts";
export * from "./special/faddeeva.ts";
export * from "./special/integrals.ts";
export * from "./special/hypergeometric.ts";
export * from "./special/recurrences.ts";

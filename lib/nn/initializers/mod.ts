/**
 * Initializers of a network's weights, which give JAX's values for a key.
 * @module
 */
export type { Initializer, InitializerOptions } from "./initializer.ts";
export * from "./orthogonal.ts";
export * from "./simple.ts";
export * from "./variance_scaling.ts";

/**
 * Neural network layers as pure `{ init, apply }` pairs, with typed trees of parameters.
 * @module
 */
export * from "./activations.ts";
export * from "./attention.ts";
export * from "./combinators.ts";
export { layer } from "./layer.ts";
export type {
  AnyLayer,
  Context,
  Initialized,
  Layer,
  LayerDefinition,
  ParamsOf,
  Shapes,
  Signal,
  StateOf,
} from "./layer.ts";
export { dense, embedding, positionEmbedding } from "./linear.ts";
export type { EmbeddingOptions, EmbeddingParams, Initializer, LinearOptions, LinearParams } from "./linear.ts";
export * from "./normalization.ts";
export * from "./recurrent.ts";
export * from "./spatial.ts";
export * from "./summary.ts";

/**
 * Optimizers, schedules and losses, with the design and names of Optax.
 * @module
 */
export * from "./combinators.ts";
export * from "./lbfgs.ts";
export * from "./line_search.ts";
export * from "./losses.ts";
export { ema, scaleByAdam, scaleByLion, scaleByRms, scaleByRss, scaleByStddev, trace } from "./moments.ts";
export type { AdagradOptions, AdamOptions, EmaOptions, LionOptions, RmsOptions, TraceOptions } from "./moments.ts";
export * from "./optimizers.ts";
export * from "./scaling.ts";
export * from "./schedules.ts";
export type { ExtraArgs, GradientTransformation, OptState, Scalar, Schedule } from "./transformation.ts";

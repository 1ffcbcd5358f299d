/** Layers that standardize their input, then scale and shift each feature, the last axis. */
import type { NDArray } from "../../core/array.ts";
import { readOptions } from "../../core/options.ts";
import { range, type Shape } from "../../core/shape.ts";
import { rsqrt, stopGradient } from "../../lax/mod.ts";
import * as np from "../../numpy/mod.ts";
import { assemble, checkFeatures, type Layer, layer, singleShape } from "./layer.ts";

/** The parameters of a normalization, each shaped `[features]`. */
export interface NormParams {
  /** Starts as ones. */
  scale: NDArray;
  /** Starts as zeros. */
  bias: NDArray;
}

/** The options of a normalization. */
export interface NormOptions {
  /** Added to the variance; 1e-5 by default. */
  epsilon?: number;
}

/** Batch norm's running averages, each shaped `[features]`. */
export interface Moments {
  /** Starts as zeros. */
  mean: NDArray;
  /** Starts as ones. */
  variance: NDArray;
}

const initNorm = (shape: Shape): NormParams => ({ scale: np.ones(shape.slice(-1)), bias: np.zeros(shape.slice(-1)) });

function normalize({ scale, bias }: NormParams, x: NDArray, { mean, variance }: Moments, epsilon: number): NDArray {
  return x.sub(mean).mul(rsqrt(variance.add(epsilon))).mul(scale).add(bias);
}

function checkEpsilon(name: string, epsilon: number): void {
  if (!(epsilon >= 0)) throw new RangeError(`stax.${name}: epsilon is ${epsilon}; use a number of at least 0`);
}

/** Standardizes each vector of features by its own mean and variance. */
export function layerNorm(options?: NormOptions): Layer<NormParams, null> {
  const { epsilon = 1e-5 } = readOptions<NormOptions>("stax.layerNorm", [options], [], ["epsilon"]);
  checkEpsilon("layerNorm", epsilon);
  return layer({
    name: "layerNorm",
    outputShape: (shape) => singleShape("layerNorm", shape, 1, "[..., features]"),
    init: (_, shape) => initNorm(shape),
    apply(params, x) {
      checkFeatures("layerNorm", x, params.scale.size);
      const moments = { mean: x.mean(-1, { keepdims: true }), variance: x.var(-1, { keepdims: true }) };
      return normalize(params, x, moments, epsilon);
    },
  });
}

/** The options of {@linkcode batchNorm}. */
export interface BatchNormOptions extends NormOptions {
  /** The share of the running averages that each training step keeps; 0.9 by default. */
  momentum?: number;
}

/**
 * Standardizes each feature over all other axes: by the batch's statistics in training, when `applyWithState` also
 * updates their running averages, and otherwise by those averages.
 */
export function batchNorm(options?: BatchNormOptions): Layer<NormParams, Moments> {
  const name = "batchNorm";
  const { epsilon = 1e-5, momentum = 0.9 } = readOptions<BatchNormOptions>(`stax.${name}`, [options], [], [
    "epsilon",
    "momentum",
  ]);
  checkEpsilon(name, epsilon);
  if (!(momentum >= 0 && momentum <= 1)) throw new RangeError(`stax.${name}: momentum is ${momentum}; use 0 to 1`);
  const blend = (old: NDArray, fresh: NDArray): NDArray => old.mul(momentum).add(stopGradient(fresh).mul(1 - momentum));
  return assemble<NormParams, Moments>({
    name,
    outputShape: (shapes) => singleShape(name, shapes, 2, "[batch, ..., features]"),
    create(_, shapes) {
      const { scale: variance, bias: mean } = initNorm(shapes as Shape);
      return [initNorm(shapes as Shape), { mean, variance }];
    },
    forward(params, state, x, { train }) {
      checkFeatures(name, x, params.scale.size);
      if (!train && state) return [normalize(params, x, state, epsilon), state];
      if (!train) {
        throw new TypeError(`stax.${name} needs its running averages outside training; pass { state } to apply`);
      }
      const axes = range(x.ndim - 1), batch = { mean: x.mean(axes), variance: x.var(axes) };
      const next = state
        ? { mean: blend(state.mean, batch.mean), variance: blend(state.variance, batch.variance) }
        : batch;
      return [normalize(params, x, batch, epsilon), next];
    },
  });
}

/** Makes contenders from functions of arrays, giving each library its usual best: compiled, with inputs on the device. */
import * as jaxJs from "@jax-js/jax";
import { jit, type NDArray, numpy as np } from "../mod.ts";
import { type Contender, randomValues } from "./harness.ts";

/** A float32 input on the host. */
export interface Input {
  readonly shape: number[];
  values(): Float32Array<ArrayBuffer>;
}

/** An input of random values in [-scale, scale). */
export function randomInput(shape: number[], seed: number, scale: number = 1): Input {
  return { shape, values: () => randomValues(shape.reduce((a, b) => a * b, 1), seed, scale) };
}

/** `input` as a jaxts array. */
export function toOurs({ shape, values }: Input): NDArray {
  return np.array(values()).reshape(shape);
}

/** `input` as a jax-js array. */
export function toJaxJs({ shape, values }: Input): jaxJs.Array {
  return jaxJs.numpy.array(values(), { shape });
}

/** `f` in jaxts, as users write it: no result is freed. */
export function ours(f: (...args: NDArray[]) => NDArray, inputs: readonly Input[]): () => Contender {
  return () => {
    const compiled = jit(f), args = inputs.map(toOurs);
    return { run: () => compiled(...args).blockUntilReady(), result: () => compiled(...args).data() };
  };
}

/** `f` in jax-js, with each result freed at once. */
export function peer(f: (...args: jaxJs.Array[]) => jaxJs.Array, inputs: readonly Input[]): () => Contender {
  return () => {
    const compiled = jaxJs.jit(f), args = inputs.map(toJaxJs);
    const call = (): jaxJs.Array => compiled(...args.map((arg) => arg.ref));
    return {
      run: async () => (await call().blockUntilReady()).dispose(),
      result: async () => await call().data() as Float32Array,
    };
  };
}

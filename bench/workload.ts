/** The operations that workloads are written in, once for all libraries. Each library maps them to its own best. */
import type { Device, Input } from "./benchmark.ts";

/** One library's operations on its arrays, `T`. Images are in that library's preferred layout. */
export interface Ops<T> {
  add(a: T, b: T | number): T;
  sub(a: T, b: T | number): T;
  mul(a: T, b: T | number): T;
  div(a: T, b: T | number): T;
  selu(x: T): T;
  relu(x: T): T;
  /** Along the last axis, as are `logSoftmax` and `standardize`. */
  softmax(x: T): T;
  logSoftmax(x: T): T;
  standardize(x: T): T;
  sum(x: T): T;
  reshape(x: T, shape: number[]): T;
  transpose(x: T, permutation: number[]): T;
  /** With `transposeRight`, the last two axes of `b` are swapped first. */
  matmul(a: T, b: T, transposeRight?: boolean): T;
  /** A convolution that pads one element on each side, with weights shaped `[3, 3, inputs, outputs]`. */
  conv(image: T, weights: T, stride: number): T;
  /** An image as `[batch, height * width * channels]`. */
  flatten(image: T): T;
  /** The gradient of `loss` by each of `params`. */
  grad(loss: (params: T[]) => T, params: T[]): T[];
  /** Maps `f` over the first axis of `xs`. */
  vmap(f: (xs: T[]) => T[], xs: T[]): T[];
  sort(x: T): T;
  cumsum(x: T): T;
  /** The real and imaginary parts of the transform. */
  fft(real: T, imaginary: T): T[];
  cholesky(a: T): T;
  solve(a: T, b: T): T;
  /** Both factors, then the singular values. */
  svd(a: T): T[];
}

/** A piece of work to time. */
export interface Workload {
  readonly name: string;
  readonly inputs: readonly Input[];
  /** The last result is the one that is checked. */
  compute<T>(ops: Ops<T>, args: T[]): T[];
  /** How many calls share one wait; 1 on the CPU and 50 on a GPU by default, where a wait costs the peers 11 ms. */
  readonly calls?: number;
  /** How many of the first inputs the results replace for the next call, as in training. These can be donated. */
  readonly stateCount?: number;
  /** Set to call the operations directly, without `jit`. */
  readonly isEager?: boolean;
  /** The devices on which TensorFlow.js lacks an operation. */
  readonly withoutTfjs?: readonly Device[];
}

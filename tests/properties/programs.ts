/** Random programs over arrays of random shapes, as a fast-check arbitrary. */
import * as fc from "fast-check";
import { lax, nn, numpy as np } from "../../mod.ts";

const axisOf = (x, n) => n % x.ndim;
const bounded = (x) => np.tanh(x.mul(0.5));

/** `y` stretched or cut to the shape of `x`, so that any two values can meet. */
const fitted = (y, x) => np.tile(y.ravel(), Math.ceil(x.size / y.size)).get(`:${x.size}`).reshape(x.shape);

/** Steps take two earlier values and a whole number. All are smooth, so finite differences apply, and keep a rank. */
export const STEPS = {
  sin: (x) => np.sin(x),
  exp: (x) => np.exp(bounded(x)),
  log: (x) => np.log(np.square(x).add(1)),
  affine: (x, _, n) => x.mul(0.75).sub(n / 100),
  add: (x, y) => x.add(fitted(y, x)),
  multiply: (x, y) => bounded(x).mul(fitted(y, x)),
  divide: (x, y) => x.div(np.square(fitted(y, x)).add(1.5)),
  transpose: (x, _, n) => np.moveaxis(x, axisOf(x, n), 0),
  flip: (x, _, n) => x.sub(np.flip(x, axisOf(x, n)).mul(0.5)),
  slice: (x, _, n) => x.get("...", n % 2 ? "::2" : "::-3"),
  reshape: (x, _, n) => x.reshape(n % 2 ? [x.shape.at(-1), -1] : [-1]),
  pad: (x, _, n) => np.pad(x, x.shape.map((_, axis) => axis === axisOf(x, n) ? [n % 3, 1] : [0, 0])),
  concatenate: (x, y, n) => np.concatenate([x, fitted(y, x)], axisOf(x, n)),
  mean: (x, _, n) => x.mean(axisOf(x, n), { keepdims: true }),
  center: (x, _, n) => x.sub(x.mean(axisOf(x, n), { keepdims: true })),
  softmax: (x, _, n) => nn.softmax(x, axisOf(x, n)),
  cumsum: (x, _, n) => bounded(np.cumsum(x, axisOf(x, n)).mul(0.25)),
  gather: (x, _, n) => np.take(x, np.arange(5).mul(n).mod(x.shape[axisOf(x, n)]), axisOf(x, n)),
  scatter: (x, y, n) => x.at(np.arange(4).mul(n).mod(x.shape[0])).add(y.mean()),
  matmul: (x, y) => bounded(x.matmul(fitted(y, np.zeros([x.shape.at(-1), 13]))).mul(0.25)),
  scan: (x, y) => lax.scan((c, row) => [np.sin(c.add(row)), c], fitted(y, x).get(0), x)[1],
  swap: (x, y) => lax.foriLoop(0, 3, (_, [a, b]) => [b, a.at(0).add(np.sin(b.get(-1)))], [x, fitted(y, x)])[0],
};

const shape = fc.array(fc.constantFrom(1, 2, 3, 4, 7, 16, 19), { minLength: 1, maxLength: 3 });
const step = fc.tuple(fc.constantFrom(...Object.keys(STEPS)), fc.nat(2), fc.nat(9), fc.nat(99));

/** Two input shapes, and steps that each pick two earlier values, counting back from the latest. */
export const programs = fc.record({
  shapes: fc.tuple(shape, shape),
  steps: fc.array(step, { minLength: 2, maxLength: 10, size: "max" }),
});

/** The function that `steps` describe. It returns its last three values. */
export function functionOf({ steps }) {
  return (...inputs) => {
    const values = inputs.slice(), back = (count) => values[values.length - 1 - count % values.length];
    for (const [name, first, second, n] of steps) values.push(STEPS[name](back(first), back(second), n));
    return values.slice(-3);
  };
}

/** Inputs in [-1, 1], made on the host so that every device gets the same bits. */
export function inputsOf({ shapes }, phase = 0) {
  return shapes.map((sizes, i) => {
    const values = Float32Array.from({ length: sizes.reduce((a, b) => a * b) }, (_, j) => Math.sin(j * j + i + phase));
    return np.array(values).reshape(sizes);
  });
}

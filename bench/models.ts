/** Training steps, with the batch already on the device. peers.py has the same ones, under the same names. */
import { type Device, type Input, input } from "./benchmark.ts";
import type { Ops, Workload } from "./workload.ts";

const weights = (shapes: readonly number[][]): Input[] =>
  shapes.map((shape, seed) => {
    const inputs = shape.slice(0, -1).reduce((a, b) => a * b, 1);
    return input(shape, seed, (x) => shape.length === 1 ? x / 100 : x * Math.sqrt(3 / inputs));
  });

const oneHot = (rows: number, classes: number): Input =>
  input([rows, classes], 0, (_, at) => Number(at % classes === Math.floor(at / classes) * 7 % classes));

const dense = <T>(ops: Ops<T>, x: T, w: T, b: T): T => ops.add(ops.matmul(x, w), b);

const crossEntropy = <T>(ops: Ops<T>, logits: T, targets: T, rows: number): T =>
  ops.div(ops.sum(ops.mul(ops.logSoftmax(logits), targets)), -rows);

type Loss = <T>(ops: Ops<T>, params: T[], data: T[]) => T;

/** A step of gradient descent with momentum. The state is the parameters, then their velocities. */
function momentumStep(name: string, params: Input[], data: Input[], loss: Loss): Workload {
  const count = params.length;
  return {
    name,
    stateCount: 2 * count,
    inputs: [...params, ...params.map(({ shape }) => input(shape, 0, () => 0)), ...data],
    compute(ops, args) {
      const current = args.slice(0, count), gradients = ops.grad((at) => loss(ops, at, args.slice(2 * count)), current);
      const velocities = gradients.map((gradient, i) => ops.add(ops.mul(args[count + i], 0.9), gradient));
      return [...current.map((x, i) => ops.sub(x, ops.mul(velocities[i], 0.001))), ...velocities];
    },
  };
}

/** Pairs of weights and biases, with ReLU between them, on `rows` examples. */
const perceptron = (rows: number): Loss => (ops, params, [images, targets]) => {
  let x = images;
  for (let i = 0; i < params.length; i += 2) x = dense(ops, i === 0 ? x : ops.relu(x), params[i], params[i + 1]);
  return crossEntropy(ops, x, targets, rows);
};

const layers = (...sizes: number[]): Input[] =>
  weights(sizes.slice(1).flatMap((size, i) => [[sizes[i], size], [size]]));

const MNIST = momentumStep(
  "MNIST step",
  layers(784, 1024, 1024, 10),
  [input([128, 784], 9), oneHot(128, 10)],
  perceptron(128),
);

const CNN = momentumStep(
  "CNN step",
  weights([[3, 3, 1, 32], [3, 3, 32, 64], [7 * 7 * 64, 128], [128], [128, 10], [10]]),
  [{ ...input([64, 28, 28, 1], 9), isImage: true }, oneHot(64, 10)],
  (ops, [first, second, ...head], [images, targets]) => {
    const features = ops.relu(ops.conv(ops.relu(ops.conv(images, first, 2)), second, 2));
    return perceptron(64)(ops, head, [ops.flatten(features), targets]);
  },
);

const PER_EXAMPLE: Workload = {
  name: "per-example gradients",
  withoutTfjs: ["wasm", "webgpu"],
  inputs: [input([64, 1, 784], 9), { ...oneHot(64, 10), shape: [64, 1, 10] }, ...layers(784, 128, 10)],
  compute: (ops, [images, targets, ...params]) =>
    ops.vmap((example) => ops.grad((at) => perceptron(1)(ops, at, example), params), [images, targets]),
};

const BLOCKS = 4, WIDTH = 256, HEADS = 4, SEQUENCES = 16, LENGTH = 128, VOCABULARY = 256, TOKENS = SEQUENCES * LENGTH;
const ATTENTION = Array<number[]>(4).fill([WIDTH, WIDTH]);
const BLOCK = [...ATTENTION, [WIDTH, 4 * WIDTH], [4 * WIDTH], [4 * WIDTH, WIDTH], [WIDTH]];

function attend<T>(ops: Ops<T>, x: T, [query, key, value, output]: T[], mask: T): T {
  const byHead = (w: T): T =>
    ops.transpose(ops.reshape(ops.matmul(x, w), [SEQUENCES, LENGTH, HEADS, WIDTH / HEADS]), [0, 2, 1, 3]);
  const scores = ops.add(ops.mul(ops.matmul(byHead(query), byHead(key), true), Math.sqrt(HEADS / WIDTH)), mask);
  const mixed = ops.transpose(ops.matmul(ops.softmax(scores), byHead(value)), [0, 2, 1, 3]);
  return ops.matmul(ops.reshape(mixed, [TOKENS, WIDTH]), output);
}

const TRANSFORMER = momentumStep(
  "transformer step",
  weights([...Array<number[][]>(BLOCKS).fill(BLOCK).flat(), [WIDTH, VOCABULARY]]),
  [
    input([TOKENS, WIDTH], 99),
    oneHot(TOKENS, VOCABULARY),
    input([LENGTH, LENGTH], 0, (_, at) => at % LENGTH > Math.floor(at / LENGTH) ? -1e9 : 0),
  ],
  (ops, params, [embedded, targets, mask]) => {
    let x = embedded;
    for (let at = 0; at + 1 < params.length; at += BLOCK.length) {
      const [up, upBias, down, downBias] = params.slice(at + 4);
      x = ops.add(x, attend(ops, ops.standardize(x), params.slice(at), mask));
      x = ops.add(x, dense(ops, ops.relu(dense(ops, ops.standardize(x), up, upBias)), down, downBias));
    }
    return crossEntropy(ops, ops.matmul(ops.standardize(x), params.at(-1)!), targets, TOKENS);
  },
);

/** The workloads of whole models. */
export function models(device: Device): Workload[] {
  const isCpu = device === "wasm";
  return [
    { ...MNIST, calls: isCpu ? 5 : 100 },
    { ...CNN, calls: isCpu ? 1 : 20, withoutTfjs: ["wasm"] },
    { ...PER_EXAMPLE, calls: isCpu ? 1 : 20 },
    { ...TRANSFORMER, calls: isCpu ? 1 : 10 },
  ];
}

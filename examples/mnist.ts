/**
 * Trains a network with two hidden layers to classify handwritten digits.
 *
 *     deno task mnist [--data DIR] [--epochs N] [--device wasm|webgpu]
 */
import { parseArgs } from "node:util";
import { blockUntilReady, deviceInfo, grad, init, jit, type NDArray, nn, numpy as np, random, tree } from "@x/jaxts";
import { CLASSES, type Dataset, type Examples, loadDigits, loadFolder, loadMnist } from "./support/datasets.ts";
import { withProgress } from "./support/progress.ts";

interface Layer {
  weights: NDArray;
  bias: NDArray;
}

interface State {
  layers: Layer[];
  velocity: Layer[];
}

interface Settings {
  hidden: number[];
  stepSize: number;
  batchSize: number;
}

const MASS = 0.9;
const FULL_SIZE: Settings = { hidden: [1024, 1024], stepSize: 0.001, batchSize: 128 };
// With only 1,437 small images there are few steps in an epoch, so each is bolder.
const SMALL_DIGITS: Settings = { hidden: [256, 256], stepSize: 0.03, batchSize: 32 };

function initLayers(key: NDArray, sizes: number[]): Layer[] {
  return sizes.slice(1).map((size, i) => ({
    weights: nn.initializers.glorotNormal()(random.foldIn(key, i), [sizes[i], size]),
    bias: np.zeros([size]),
  }));
}

/** The log-probability of each class, for each image. */
function predict(layers: Layer[], images: NDArray): NDArray {
  let x = images.reshape([images.shape[0], -1]);
  for (const [i, { weights, bias }] of layers.entries()) {
    x = x.matmul(weights).add(bias);
    if (i < layers.length - 1) x = nn.relu(x);
  }
  return nn.logSoftmax(x);
}

function loss(layers: Layer[], { images, labels }: Examples): NDArray {
  return predict(layers, images).mul(nn.oneHot(labels, CLASSES)).sum(1).mean().neg();
}

/** One step of gradient descent with momentum. Donating the old state lets the new one reuse its memory. */
const update = jit((state: State, examples: Examples, chosen: NDArray, stepSize: number): State => {
  const gradients = grad(loss)(state.layers, tree.map((x) => x.get(chosen), examples));
  const velocity = tree.map((v, g) => v.mul(MASS).add(g), state.velocity, gradients);
  return { layers: tree.map((x, v) => x.sub(v.mul(stepSize)), state.layers, velocity), velocity };
}, { donateArgnums: 0 });

const countCorrect = jit((layers: Layer[], { images, labels }: Examples): NDArray =>
  predict(layers, images).argmax(1).eq(labels).sum()
);

/** Scores a few thousand examples at a time, to stay within any GPU's limit on the size of an array. */
function accuracy(layers: Layer[], examples: Examples): number {
  const count = examples.labels.size, chunk = 5000;
  let correct = 0;
  for (let start = 0; start < count; start += chunk) {
    correct += countCorrect(layers, tree.map((x) => x.get(`${start}:${start + chunk}`), examples)).item();
  }
  return correct / count;
}

async function train(
  { train, test }: Dataset,
  { hidden, stepSize, batchSize }: Settings,
  epochs: number,
): Promise<void> {
  const [count, height, width] = train.images.shape;
  const [initKey, shuffleKey] = random.split(random.key(0));
  const layers = initLayers(initKey, [height * width, ...hidden, CLASSES]);
  let state: State = { layers, velocity: tree.map((x) => np.zerosLike(x), layers) };

  for (let epoch = 0; epoch < epochs; epoch++) {
    const started = performance.now();
    const order = random.permutation(random.foldIn(shuffleKey, epoch), count);
    for (const batch of withProgress(`Epoch ${epoch}`, Math.ceil(count / batchSize))) {
      state = update(state, train, order.get(`${batch * batchSize}:${(batch + 1) * batchSize}`), stepSize);
    }
    await blockUntilReady(state);
    console.log(`Epoch ${epoch} in ${((performance.now() - started) / 1000).toFixed(2)} sec`);
    console.log(`Training set accuracy ${accuracy(state.layers, train).toFixed(4)}`);
    console.log(`Test set accuracy ${accuracy(state.layers, test).toFixed(4)}`);
  }
}

async function main(): Promise<void> {
  const { values: flags } = parseArgs({
    args: Deno.args,
    options: { data: { type: "string" }, epochs: { type: "string", default: "10" }, device: { type: "string" } },
  });
  if (!/^[1-9]\d*$/.test(flags.epochs)) {
    throw new RangeError(`--epochs is "${flags.epochs}"; use a whole number above 0`);
  }

  const device = deviceInfo(await init(flags.device));
  console.log(`Device: ${device.name} (${device.description})`);

  const dataset = flags.data === undefined ? await loadMnist() : await loadFolder(flags.data);
  if (!dataset) console.log("Training on the bundled UCI handwritten digits instead.");
  await train(dataset ?? await loadDigits(), dataset ? FULL_SIZE : SMALL_DIGITS, Number(flags.epochs));
}

try {
  await main();
} catch (error) {
  console.error(`error: ${(error as Error).message}`);
  console.error("usage: deno task mnist [--data DIR] [--epochs N] [--device wasm|webgpu]");
  Deno.exit(1);
}

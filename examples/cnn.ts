/**
 * Trains a convolutional network with batch norm and dropout: on the bundled digits or, with `--data`, on a folder of
 * IDX files such as Fashion-MNIST.
 *
 *     deno run -A examples/cnn.ts [--data DIR] [--steps N] [--picture FILE]
 */
import { io, jit, type NDArray, numpy as np, optim, random, stax, valueAndGrad } from "@x/jaxts";
import { runExample } from "./support/command.ts";
import { CLASSES, type Examples, loadDigits, loadFolder } from "./support/datasets.ts";
import { BLUE, learningCurve, type Panel, Plot, RED, savePicture } from "./support/picture.ts";
import { withProgress } from "./support/progress.ts";

const BATCH = 64;

const model = stax.serial(
  stax.lambda((images: NDArray) => images.get("...", null), "addChannel"),
  stax.conv(16, 3, { useBias: false }),
  stax.batchNorm(),
  stax.relu,
  stax.maxPool(2),
  stax.conv(32, 3, { useBias: false }),
  stax.batchNorm(),
  stax.relu,
  stax.maxPool(2),
  stax.flatten,
  stax.dense(64),
  stax.relu,
  stax.dropout(0.2),
  stax.dense(CLASSES),
);
type Params = stax.ParamsOf<typeof model>;
type State = stax.StateOf<typeof model>;

function loss(params: Params, state: State, { images, labels }: Examples, key: NDArray): [NDArray, State] {
  const [logits, next] = model.applyWithState(params, state, images, { train: true, key });
  return [optim.softmaxCrossEntropyWithIntegerLabels(logits, labels).mean(), next];
}

const classify = jit((params: Params, state: State, images: NDArray) =>
  model.apply(params, images, { state }).argmax(1)
);

/** A sheet of test images, each under the class it was given and, if that is wrong, the right one. */
function sheet({ images, labels }: Examples, guesses: NDArray): Panel {
  const COLUMNS = 6, count = Math.min(4 * COLUMNS, labels.size), [, height, width] = images.shape;
  const corner = (i: number) => ({ x: i % COLUMNS * 1.2, y: Math.floor(i / COLUMNS) * 1.4 });
  const pixels = Array.from(images.get(`:${count}`).dataSync() as Float32Array, (ink, at) => {
    const { x, y } = corner(Math.floor(at / (height * width)));
    const x1 = x + at % width / width, y1 = y + Math.floor(at / width) % height / height;
    return { x1, y1, x2: x1 + 1 / width, y2: y1 + 1 / height, ink };
  });
  const [given, right] = [guesses, labels].map((classes) => classes.dataSync());
  const captions = Array.from({ length: count }, (_, i) => ({
    ...corner(i),
    text: given[i] === right[i] ? `${given[i]}` : `${given[i]}, not ${right[i]}`,
    fill: given[i] === right[i] ? BLUE : RED,
  }));
  return {
    title: "Test images and their predicted classes",
    axis: null,
    y: { reverse: true },
    color: { scheme: "greys" },
    marks: [
      Plot.rect(pixels, { x1: "x1", x2: "x2", y1: "y1", y2: "y2", fill: "ink", shapeRendering: "crispEdges" }),
      Plot.text(captions, { x: "x", y: "y", text: "text", fill: "fill", dy: -8, fontSize: 12, textAnchor: "start" }),
    ],
  };
}

await runExample({ data: undefined as string | undefined, steps: 600, picture: "out/cnn.svg" }, async (flags) => {
  const { train, test } = flags.data === undefined ? await loadDigits() : await loadFolder(flags.data);
  console.log(stax.summary(model, [BATCH, ...train.images.shape.slice(1)]));

  const optimizer = optim.adamw(optim.cosineDecaySchedule(0.004, flags.steps));
  const [initKey, shuffleKey, dropoutKey] = random.split(random.key(0), 3);
  const { params, state } = model.init(initKey, train.images.shape);
  let run = { params, state, memory: optimizer.init(params) };

  const update = jit(({ params, state, memory }: typeof run, batch: Examples, step: number): [typeof run, NDArray] => {
    const key = random.foldIn(dropoutKey, step);
    const [[value, averages], gradients] = valueAndGrad(loss, { hasAux: true })(params, state, batch, key);
    const [updates, next] = optimizer.update(gradients, memory, params);
    return [{ params: optim.applyUpdates(params, updates), state: averages, memory: next }, value];
  }, { donateArgnums: 0 });

  const losses: NDArray[] = [];
  let batches = io.batches(train, BATCH);
  for (const step of withProgress("Training", flags.steps)) {
    if (step % batches.length === 0) batches = io.batches(train, BATCH, { key: random.foldIn(shuffleKey, step) });
    [run, losses[step]] = update(run, batches.get(step % batches.length), step);
  }

  const guesses = np.concatenate([...io.batches(test.images, 500)].map((x) => classify(run.params, run.state, x)));
  console.log(`Test set accuracy ${guesses.eq(test.labels).mean().item().toFixed(4)}`);
  const curve = learningCurve("Training loss", "cross-entropy", losses.map((x) => x.item()), "log");
  await savePicture(flags.picture, [curve, sheet(test, guesses)]);
});

/**
 * Trains a digit classifier on several processes, each with its own share of every batch.
 *
 *     mpirun -n 2 deno run -A examples/mnist_parallel.ts [--data DIR|digits] [--epochs N] [--checkpoint FILE]
 */
import { distributed, grad, io, jit, lax, type NDArray, nn, optim, pmap, random, stax, tree } from "@x/jaxts";
import { runExample } from "./support/command.ts";
import { CLASSES, type Dataset, type Examples, loadDigits, loadFolder, loadMnist } from "./support/datasets.ts";

/** The examples that each process takes in a step. */
const LOCAL_BATCH = 32;

const model = stax.serial(stax.flatten, stax.dense(256), stax.relu, stax.dense(CLASSES), stax.logSoftmax);
const optimizer = optim.adam(0.005);
type Params = stax.ParamsOf<typeof model>;

const loss = (params: Params, { images, labels }: Examples): NDArray =>
  model.apply(params, images).mul(nn.oneHot(labels, CLASSES)).sum(1).mean().neg();

// Every process applies the same mean gradient, so the parameters stay equal without being sent.
const update = pmap((params: Params, state: optim.OptState, batch: Examples): [Params, optim.OptState] => {
  const [updates, next] = optimizer.update(lax.pmean(grad(loss)(params, batch), "batch"), state);
  return [optim.applyUpdates(params, updates), next];
}, { axisName: "batch", inAxes: [null, null, 0], outAxes: null, donateArgnums: [0, 1] });

const accuracy = jit((params: Params, { images, labels }: Examples): NDArray =>
  model.apply(params, images).argmax(1).eq(labels).mean()
);

async function fit({ train, test }: Dataset, epochs: number, checkpoint: string | undefined): Promise<void> {
  const index = distributed.processIndex(), count = distributed.processCount();
  if (train.labels.size < count * LOCAL_BATCH) {
    throw new RangeError(`${train.labels.size} examples are too few for ${count} processes; start fewer`);
  }
  // The share keeps a first axis of size 1, which is this process's part of the mapped axis.
  const share = (x: NDArray): NDArray => x.reshape([count, 1, LOCAL_BATCH, ...x.shape.slice(1)]).get(index);
  const [initKey, shuffleKey] = random.split(random.key(0));
  let params = distributed.broadcast(model.init(initKey, train.images.shape).params);
  let state = optimizer.init(params);

  for (let epoch = 0; epoch < epochs; epoch++) {
    const started = performance.now(), key = random.foldIn(shuffleKey, epoch);
    for (const batch of io.batches(train, count * LOCAL_BATCH, { key, dropRemainder: true })) {
      [params, state] = update(params, state, tree.map(share, batch));
    }
    if (index > 0) continue;
    console.log(`Epoch ${epoch} on ${count} processes in ${((performance.now() - started) / 1000).toFixed(2)} sec`);
    console.log(`Test set accuracy ${accuracy(params, test).item().toFixed(4)}`);
    if (checkpoint) await io.saveCheckpoint(checkpoint, { epoch, params, state });
  }
}

/** MNIST if process 0 can get it, and otherwise the bundled digits. The others wait, and then find it in the cache. */
async function loadDefault(): Promise<Dataset> {
  const first = distributed.processIndex() === 0 ? await loadMnist() : null;
  if (!distributed.broadcast(first !== null)) return await loadDigits();
  const dataset = first ?? await loadMnist();
  if (!dataset) throw new Error("only some hosts have MNIST; copy it to all of them, and name its folder with --data");
  return dataset;
}

const FLAGS = { data: undefined as string | undefined, epochs: 10, checkpoint: undefined as string | undefined };

await runExample(FLAGS, async ({ data, epochs, checkpoint }) => {
  await distributed.initialize();
  const dataset = data === undefined ? loadDefault() : data === "digits" ? loadDigits() : loadFolder(data);
  await fit(await dataset, epochs, checkpoint);
});

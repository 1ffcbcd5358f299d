/**
 * Trains a character-level transformer, by default on this project's manual, and samples from it. It saves a
 * checkpoint as it goes: stop it, run it again, and it continues exactly where it was.
 *
 *     deno run -A examples/transformer.ts [--text FILE] [--steps N] [--checkpoint FILE] [--picture FILE]
 */
import { dirname } from "node:path";
import { io, jit, lax, type NDArray, nn, numpy as np, optim, random, stax, valueAndGrad } from "@x/jaxts";
import { runExample } from "./support/command.ts";
import { learningCurve, type Panel, Plot, savePicture } from "./support/picture.ts";
import { withProgress } from "./support/progress.ts";

const CONTEXT = 48, WIDTH = 64, HEADS = 4, BLOCKS = 2, BATCH = 16, SAVE_EVERY = 100;

const block = () =>
  stax.serial(
    stax.residual(stax.layerNorm(), stax.multiHeadAttention(HEADS, { causal: true })),
    stax.residual(stax.layerNorm(), stax.dense(4 * WIDTH), stax.gelu, stax.dense(WIDTH)),
  );

const transformer = (vocabulary: number) =>
  stax.serial(
    stax.embedding(vocabulary, WIDTH),
    stax.positionEmbedding(CONTEXT),
    stax.serial(...Array.from({ length: BLOCKS }, block)),
    stax.layerNorm(),
    stax.dense(vocabulary),
  );
type Model = ReturnType<typeof transformer>;
type Params = stax.ParamsOf<Model>;

// The schedule does not depend on --steps, so a run can be extended and still match one that was never stopped.
const optimizer = optim.chain(
  optim.clipByGlobalNorm(1),
  optim.adamw(optim.warmupExponentialDecaySchedule(0, 0.008, 30, 400, 0.5)),
);

/** All that a run needs to continue. */
interface Run {
  alphabet: string;
  params: Params;
  memory: optim.OptState;
  losses: NDArray;
}

async function readManual(): Promise<string> {
  const folder = new URL("../docs/", import.meta.url);
  const names = [...Deno.readDirSync(folder)].map(({ name }) => name).filter((name) => name.endsWith(".md")).sort();
  const pages = names.map((name) => Deno.readTextFile(new URL(name, folder)));
  // Prose only: no code, and no tables.
  return (await Promise.all(pages)).join("").replace(/```[^]*?```|^\|.*$/gm, "").replace(/\s+/g, " ");
}

async function resume(path: string, fresh: Run): Promise<Run> {
  if (!await Deno.stat(path).catch(() => null)) return fresh;
  const run = await io.loadCheckpoint<Run>(path);
  if (run.alphabet !== fresh.alphabet) {
    throw new Error(`${path} was trained on another text; delete it or choose another --checkpoint`);
  }
  console.log(`Resuming from step ${run.losses.size}`);
  return run;
}

async function train(model: Model, tokens: NDArray, run: Run, steps: number, path: string): Promise<Run> {
  function loss(params: Params, step: number): NDArray {
    const starts = random.randint(random.foldIn(random.key(1), step), [BATCH, 1], 0, tokens.size - CONTEXT);
    const windows = tokens.get(starts.add(np.arange(CONTEXT + 1)));
    const logits = model.apply(params, windows.get(":", ":-1"));
    return optim.softmaxCrossEntropyWithIntegerLabels(logits, windows.get(":", "1:")).mean();
  }
  const update = jit((params: Params, memory: optim.OptState, step: number): [Params, optim.OptState, NDArray] => {
    const [value, gradients] = valueAndGrad(loss)(params, step);
    const [updates, next] = optimizer.update(gradients, memory, params);
    return [optim.applyUpdates(params, updates), next, value];
  }, { donateArgnums: [0, 1] });

  await Deno.mkdir(dirname(path), { recursive: true });
  const first = run.losses.size, recent: NDArray[] = [];
  for (const done of withProgress("Training", steps - first)) {
    const step = first + done;
    [run.params, run.memory, recent[recent.length]] = update(run.params, run.memory, step);
    if ((step + 1) % SAVE_EVERY !== 0 && step + 1 !== steps) continue;
    run.losses = np.concatenate([run.losses, np.array(recent.splice(0).map((x) => x.item()))]);
    await io.saveCheckpoint(path, run);
  }
  return run;
}

/** `count` more tokens after the window `prompt`, drawn in one compiled loop. */
function sample(model: Model, params: Params, prompt: NDArray, count: number): NDArray {
  const next = (window: NDArray, key: NDArray): [NDArray, NDArray] => {
    const token = random.categorical(key, model.apply(params, window.get(null)).get(0, -1).div(0.7));
    return [np.append(window.get("1:"), token), token];
  };
  return lax.scan(next, prompt, random.split(random.key(2), count))[1];
}

/** The probability that the model gave to each character of a passage, before seeing it. */
function confidence(model: Model, params: Params, passage: NDArray, letters: readonly string[]): Panel {
  const windows = passage.reshape([-1, CONTEXT / 2 + 1]), targets = windows.get(":", "1:", null);
  const chances = np.takeAlongAxis(nn.softmax(model.apply(params, windows.get(":", ":-1"))), targets, -1).dataSync();
  const cells = Array.from(targets.dataSync() as Int32Array, (token, i) => (
    { x: i % (CONTEXT / 2), y: Math.floor(i / (CONTEXT / 2)), letter: letters[token], chance: chances[i] }
  ));
  return {
    title: "How expected each character was (darker is likelier)",
    axis: null,
    color: { scheme: "blues", domain: [0, 1.6] },
    marks: [
      Plot.cell(cells, { x: "x", y: "y", fill: "chance" }),
      Plot.text(cells, { x: "x", y: "y", text: "letter", fontSize: 14 }),
    ],
  };
}

const FLAGS = {
  text: undefined as string | undefined,
  steps: 800,
  checkpoint: "out/transformer.safetensors",
  picture: "out/transformer.svg",
};

await runExample(FLAGS, async (flags) => {
  const text = [...flags.text === undefined ? await readManual() : await Deno.readTextFile(flags.text)];
  const shown = 10 * (CONTEXT / 2 + 1);
  if (text.length < shown) throw new RangeError(`the text has ${text.length} characters; use at least ${shown}`);
  const letters = [...new Set(text)].sort(), numbers = new Map(letters.map((letter, i) => [letter, i]));
  const tokens = np.array(Int32Array.from(text, (letter) => numbers.get(letter)!));

  const model = transformer(letters.length), { params } = model.init(random.key(0), [1, CONTEXT]);
  const fresh = { alphabet: letters.join(""), params, memory: optimizer.init(params), losses: np.zeros(0) };
  const run = await train(model, tokens, await resume(flags.checkpoint, fresh), flags.steps, flags.checkpoint);

  console.log(
    `Loss ${run.losses.get(0).item().toFixed(4)} at first, ${run.losses.get("-10:").mean().item().toFixed(4)} at last`,
  );
  const written = sample(model, run.params, tokens.get(`:${CONTEXT}`), 240).dataSync() as Int32Array;
  console.log(`Sample: ${Array.from(written, (token) => letters[token]).join("")}`);
  await savePicture(flags.picture, [
    learningCurve("Training loss", "nats a character", [...run.losses.dataSync() as Float32Array]),
    confidence(model, run.params, tokens.get(`:${shown}`), letters),
  ]);
});

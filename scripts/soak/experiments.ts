/** The short experiments that the soak mixes. Each builds new functions for new shapes, and drops them all. */
import { grad, jit, lax, type NDArray, numpy as np, optim, random, stax, valueAndGrad, vmap } from "@x/jaxts";

/** Gives a whole number from `low` to `high`. */
export type Draw = (low: number, high: number) => number;

/** Runs an experiment, and gives its loss before and after training. */
export type Experiment = (draw: Draw, key: NDArray) => [first: NDArray, last: NDArray];

const STEPS = 12;

/** Fits `model` to a smooth function of random inputs, with a step that is compiled for this run alone. */
function fit(model: stax.AnyLayer, shape: number[], key: NDArray, donate: boolean = false): [NDArray, NDArray] {
  type Params = stax.ParamsOf<typeof model>;
  const [dataKey, modelKey] = random.split(key), x = random.normal(dataKey, shape);
  const target = np.sin(x.reshape([shape[0], -1]).get(":", ":1")).add(2);
  const loss = (params: Params): NDArray => optim.l2Loss(model.apply(params, x) as NDArray, target).mean();
  const optimizer = optim.chain(optim.clipByGlobalNorm(1), optim.sgd(0.003, { momentum: 0.5 }));
  const step = jit((params: Params, state: optim.OptState): [Params, optim.OptState, NDArray] => {
    const [value, slopes] = valueAndGrad(loss)(params), [updates, next] = optimizer.update(slopes, state, params);
    return [optim.applyUpdates(params, updates), next, value];
  }, { donateArgnums: donate ? [0, 1] : [] });
  let { params } = model.init(modelKey, shape), state = optimizer.init(params);
  const losses: NDArray[] = [];
  for (let i = 0; i < STEPS; i++) [params, state, losses[i]] = step(params, state);
  return [losses[0], losses[STEPS - 1]];
}

const squaredError = (w: NDArray, x: NDArray, y: NDArray): NDArray => np.square(np.tanh(x.dot(w)).sub(y)).mean();

/**
 * Lives for the whole soak. Each step skips another number of rows, so that its cache is full within some hundreds of
 * models, even where compiling is slow; until then a leak could not be told from its growth.
 */
const descend = jit((w: NDArray, x: NDArray, y: NDArray, rate: number, skipped: number) => {
  return w.sub(grad(squaredError)(w, x.get(`${skipped}:`), y.get(`${skipped}:`)).mul(rate));
}, { staticArgnums: [4] });

/** Fits a one-layer regression with `update`, which gives the next weights. */
function regression(update: (w: NDArray, x: NDArray, y: NDArray, step: number) => NDArray): Experiment {
  return (draw, key) => {
    const x = random.normal(key, [draw(50, 3000), draw(2, 300)]), y = np.tanh(x.get(":", 0));
    let w = np.zeros([x.shape[1]]);
    const first = squaredError(w, x, y);
    for (let i = 0; i < STEPS; i++) w = update(w, x, y, i);
    return [first, squaredError(w, x, y)];
  };
}

const head = (): stax.AnyLayer => stax.serial(stax.flatten, stax.dense(1));

/** Every experiment, by name. */
export const EXPERIMENTS: Readonly<Record<string, Experiment>> = {
  dense(draw, key) {
    const hidden = Array.from({ length: draw(1, 3) }, () => stax.serial(stax.dense(draw(8, 600)), stax.gelu));
    return fit(stax.serial(...hidden, head()), [draw(4, 300), draw(2, 500)], key, draw(0, 1) === 1);
  },
  convolutional(draw, key) {
    const model = stax.serial(stax.conv(draw(2, 24), 3), stax.relu, stax.maxPool(2), head());
    return fit(model, [draw(2, 24), draw(6, 20), draw(6, 20), draw(1, 4)], key);
  },
  recurrent(draw, key) {
    const cell = (draw(0, 1) ? stax.lstm : stax.gru)(draw(4, 48));
    return fit(stax.serial(cell, head()), [draw(2, 24), draw(3, 30), draw(1, 12)], key);
  },
  attention(draw, key) {
    const heads = draw(1, 4), model = stax.serial(stax.layerNorm(), stax.multiHeadAttention(heads), head());
    return fit(model, [draw(2, 8), draw(3, 40), heads * draw(2, 12)], key, true);
  },
  lasting: regression((w, x, y, step) => descend(w, x, y, 0.05, step)),
  eager: regression((w, x, y) => w.sub(grad(squaredError)(w, x, y).mul(0.05))),
  perExample: regression((w, x, y) => {
    const slopes = vmap(grad(squaredError), { inAxes: [null, 0, 0] })(w, x, y);
    return w.sub(np.clip(slopes, -1, 1).mean(0).mul(0.05));
  }),
  freshLoops: regression((w, x, y) => lax.foriLoop(0, 2, (_, w) => w.sub(grad(squaredError)(w, x, y).mul(0.05)), w)),
};

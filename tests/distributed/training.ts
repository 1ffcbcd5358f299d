/** A small data-parallel training run, whose result should not depend on how its batch is shared out. */
import { grad, lax, numpy as np, optim, pmap, random } from "../../mod.ts";

const BATCH = 12, STEPS = 5;

/** The first parameters for `seed`. */
export function initialParams(seed) {
  const [a, b] = random.split(random.key(seed));
  return { hidden: random.normal(a, [4, 8]), bias: np.zeros([8]), output: random.normal(b, [8]) };
}

const loss = ({ hidden, bias, output }, x) =>
  np.square(np.tanh(x.matmul(hidden).add(bias)).matmul(output).sub(np.sin(x).sum(1))).mean();

/** Trains on share `index` of `count` of each batch; without a `count`, on all of it and with no collectives. */
export function train(params, index, count) {
  const optimizer = optim.sgd(0.05, { momentum: 0.9 });
  const update = (params, state, x) => {
    const gradient = grad(loss)(params, x);
    const [updates, next] = optimizer.update(count ? lax.pmean(gradient, "batch") : gradient, state);
    return [optim.applyUpdates(params, updates), next];
  };
  const shared = pmap(update, { axisName: "batch", inAxes: [null, null, 0], outAxes: null, donateArgnums: [0, 1] });
  let state = optimizer.init(params);
  for (const x of np.cos(np.square(np.arange(STEPS * BATCH * 4))).reshape([STEPS, BATCH, 4])) {
    [params, state] = count ? shared(params, state, x.reshape([count, 1, -1, 4]).get(index)) : update(params, state, x);
  }
  return params;
}

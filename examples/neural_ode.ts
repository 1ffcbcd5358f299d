/**
 * Learns the dynamics of a Van der Pol oscillator from noisy observations, by differentiating through an ODE solver.
 *
 *     deno run -A examples/neural_ode.ts [--steps N] [--picture FILE]
 */
import { jit, lax, type NDArray, numpy as np, optim, random, stax, valueAndGrad } from "@x/jaxts";
import { runExample } from "./support/command.ts";
import { BLUE, GREY, learningCurve, ORANGE, Plot, savePicture } from "./support/picture.ts";
import { withProgress } from "./support/progress.ts";

const DT = 0.1, HORIZON = 20, PATHS = 64, NOISE = 0.05;

/** The rate of change of each of a batch of states. */
type Field = (states: NDArray) => NDArray;

const vanDerPol: Field = (states) => {
  const x = states.get("...", 0), v = states.get("...", 1);
  return np.stack([v, np.subtract(1, np.square(x)).mul(v).sub(x)], -1);
};

/** The states after each of `steps` steps of the classical Runge-Kutta method. */
function solve(field: Field, start: NDArray, steps: number): NDArray {
  const step = (y: NDArray): [NDArray, NDArray] => {
    const k1 = field(y);
    const k2 = field(y.add(k1.mul(DT / 2)));
    const k3 = field(y.add(k2.mul(DT / 2)));
    const k4 = field(y.add(k3.mul(DT)));
    const next = y.add(k1.add(k2.add(k3).mul(2)).add(k4).mul(DT / 6));
    return [next, next];
  };
  return lax.scan(step, start, null, { length: steps })[1];
}

const network = stax.serial(stax.dense(48), stax.tanh, stax.dense(48), stax.tanh, stax.dense(2));
type Params = stax.ParamsOf<typeof network>;
const learned = (params: Params): Field => (states) => network.apply(params, states);

await runExample({ steps: 2500, picture: "out/neural_ode.svg" }, async ({ steps, picture }) => {
  const [startKey, noiseKey, initKey] = random.split(random.key(0), 3);
  const starts = random.uniform(startKey, [PATHS, 2], { minval: -3, maxval: 3 });
  const observed = solve(vanDerPol, starts, HORIZON).add(random.normal(noiseKey, [HORIZON, PATHS, 2]).mul(NOISE));

  const optimizer = optim.chain(optim.clipByGlobalNorm(1), optim.adam(optim.cosineDecaySchedule(0.02, steps)));
  const loss = (params: Params): NDArray =>
    optim.squaredError(solve(learned(params), starts, HORIZON), observed).mean();
  const update = jit((params: Params, state: optim.OptState): [Params, optim.OptState, NDArray] => {
    const [value, gradients] = valueAndGrad(loss)(params);
    const [updates, next] = optimizer.update(gradients, state);
    return [optim.applyUpdates(params, updates), next, value];
  });

  let { params } = network.init(initKey, starts.shape), state = optimizer.init(params);
  const losses: NDArray[] = [];
  for (const step of withProgress("Training", steps)) [params, state, losses[step]] = update(params, state);
  const curve = losses.map((x) => x.item());
  const [first, last, floor] = [curve[0], curve.at(-1)!, NOISE ** 2].map((x) => x.toFixed(4));
  console.log(`Loss ${first} at first, ${last} at last; the noise alone gives ${floor}`);

  const points = (states: NDArray): number[][] => states.reshape([-1, 2]).toArray<number[][]>();
  const orbit = (field: Field): number[][] => points(solve(field, np.array([0.2, 0]), 10 * HORIZON));
  await savePicture(picture, [learningCurve("Training loss", "mean squared error", curve, "log"), {
    title: "A long orbit: true (orange) and learned (blue)",
    x: { label: "position" },
    y: { label: "velocity" },
    marks: [
      Plot.dot(points(observed), { r: 1, fill: GREY }),
      Plot.line(orbit(vanDerPol), { stroke: ORANGE, strokeWidth: 5, curve: "catmull-rom" }),
      Plot.line(orbit(learned(params)), { stroke: BLUE, curve: "catmull-rom" }),
    ],
  }]);
});

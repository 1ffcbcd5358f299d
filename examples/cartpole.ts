/**
 * Learns to balance a pole on a cart by policy gradient. The environment runs inside `scan` and `vmap`, so a whole
 * batch of episodes and its update are one compiled program. The physics is that of Barto, Sutton and Anderson (1983).
 *
 *     deno run -A examples/cartpole.ts [--steps N] [--picture FILE]
 */
import { grad, jit, lax, type NDArray, numpy as np, optim, random, stax, vmap } from "@x/jaxts";
import { runExample } from "./support/command.ts";
import { BLUE, GREY, learningCurve, Plot, RED, savePicture } from "./support/picture.ts";
import { withProgress } from "./support/progress.ts";

const GRAVITY = 9.8, CART_MASS = 1, POLE_MASS = 0.1, HALF_LENGTH = 0.5, FORCE = 10, DT = 0.02;
const MAX_ANGLE = 12 * Math.PI / 180, MAX_DISTANCE = 2.4;
const HORIZON = 500, EPISODES = 64, DISCOUNT = 0.99;

/** The next `[position, velocity, angle, spin]`, after pushing left (0) or right (1). */
function move(state: NDArray, action: NDArray): NDArray {
  const [, velocity, angle, spin] = state, sin = np.sin(angle), cos = np.cos(angle), mass = CART_MASS + POLE_MASS;
  const push = action.mul(2 * FORCE).sub(FORCE).add(np.square(spin).mul(sin).mul(POLE_MASS * HALF_LENGTH)).div(mass);
  const inertia = np.subtract(4 / 3, np.square(cos).mul(POLE_MASS / mass)).mul(HALF_LENGTH);
  const turn = sin.mul(GRAVITY).sub(cos.mul(push)).div(inertia);
  const acceleration = push.sub(turn.mul(cos).mul(POLE_MASS * HALF_LENGTH / mass));
  return state.add(np.stack([velocity, acceleration, spin, turn]).mul(DT));
}

const policy = stax.serial(stax.dense(32), stax.tanh, stax.dense(2));
type Params = stax.ParamsOf<typeof policy>;

/** What happened at each step. After the pole falls the state stands still, and `alive` is false. */
interface Episode {
  states: NDArray;
  actions: NDArray;
  alive: NDArray;
}

function play(params: Params, key: NDArray): Episode {
  const step = (state: NDArray, stepKey: NDArray): [NDArray, Episode] => {
    const alive = np.abs(state.get(0)).lt(MAX_DISTANCE).and(np.abs(state.get(2)).lt(MAX_ANGLE));
    const action = random.categorical(stepKey, policy.apply(params, state));
    return [np.where(alive, move(state, action), state), { states: state, actions: action, alive }];
  };
  const [startKey, actionKey] = random.split(key);
  const start = random.uniform(startKey, [4], { minval: -0.05, maxval: 0.05 });
  return lax.scan(step, start, random.split(actionKey, HORIZON))[1];
}

const playMany = jit((params: Params, key: NDArray): Episode =>
  vmap(play, { inAxes: [null, 0], outAxes: 1 })(params, random.split(key, EPISODES))
);

/** REINFORCE: makes each action likelier by how much better than the other episodes the rest of its own went. */
function surrogate(params: Params, { states, actions, alive }: Episode): NDArray {
  const accumulate = (later: NDArray, reward: NDArray): [NDArray, NDArray] => {
    const total = later.mul(DISCOUNT).add(reward);
    return [total, total];
  };
  const returns = lax.scan(accumulate, np.zeros(EPISODES), alive, { reverse: true })[1];
  const advantage = returns.sub(returns.mean(1, { keepdims: true }));
  const surprise = optim.softmaxCrossEntropyWithIntegerLabels(policy.apply(params, states), actions);
  return surprise.mul(advantage).mean({ where: alive });
}

await runExample({ steps: 300, picture: "out/cartpole.svg" }, async ({ steps, picture }) => {
  const optimizer = optim.adam(optim.cosineDecaySchedule(0.02, steps, { alpha: 0.2 }));
  const update = jit((params: Params, state: optim.OptState, key: NDArray): [Params, optim.OptState, NDArray] => {
    const episodes = playMany(params, key);
    const [updates, next] = optimizer.update(grad(surrogate)(params, episodes), state);
    return [optim.applyUpdates(params, updates), next, episodes.alive.sum(0).mean()];
  });

  const [initKey, key] = random.split(random.key(0));
  const untrained = policy.init(initKey, [4]).params, lengths: number[] = [];
  let params = untrained, state = optimizer.init(params), length: NDArray;
  for (const step of withProgress("Training", steps)) {
    [params, state, length] = update(params, state, random.foldIn(key, step));
    lengths.push(length.item());
  }
  console.log(`Episode length ${lengths[0].toFixed(1)} at first, ${lengths.at(-1)!.toFixed(1)} at last, of ${HORIZON}`);

  const swings = (player: Params, stroke: string): Plot.Markish[] => {
    const { states, alive } = playMany(player, key);
    const degrees = np.where(alive, np.degrees(states.get("...", 2)), NaN).T.get(":6");
    return degrees.toArray<number[][]>().map((angles) => Plot.lineY(angles, { stroke, strokeWidth: 1 }));
  };
  await savePicture(picture, [learningCurve("Mean episode length", "time steps", lengths), {
    title: "The pole, untrained (red) and trained (blue)",
    x: { label: "time step" },
    y: { label: "angle in degrees" },
    marks: [
      Plot.ruleY([-12, 12], { stroke: GREY, strokeDasharray: "4" }),
      ...swings(params, BLUE),
      ...swings(untrained, RED),
    ],
  }]);
});

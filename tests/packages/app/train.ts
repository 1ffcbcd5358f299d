/** A user's program, which every way of installing jaxts runs: it fits a small network to a sine. */
import { units } from "./threads.ts";
import { config, deviceGet, deviceInfo, init, jit, type NDArray, optim, random, valueAndGrad } from "@x/jaxts";
import type { InitOptions } from "@x/jaxts";
import * as np from "@x/jaxts/numpy";

interface Params {
  hidden: NDArray;
  output: NDArray;
}

declare function setTimeout(callback: () => void, milliseconds: number): unknown;

const STEPS = 40;
/** A worker that is slow to start leaves its work to the caller, so the training is repeated until one has helped. */
const MAX_ROUNDS = 300;

function loss(params: Params, x: NDArray, y: NDArray): NDArray {
  return np.mean(np.square(np.tanh(x.matmul(params.hidden)).matmul(params.output).sub(y)));
}

const optimizer = optim.adam(0.01);
const step = jit((params: Params, state: optim.OptState, x: NDArray, y: NDArray) => {
  const [value, gradient] = valueAndGrad(loss)(params, x, y);
  const [updates, next] = optimizer.update(gradient, state);
  return { params: optim.applyUpdates(params, updates), state: next, value };
});

async function fit(): Promise<number[]> {
  const [a, b, c] = random.split(random.key(0), 3);
  const x = random.normal(a!, [512, 64]), y = np.sin(x.get(":", ":4").sum(1, { keepdims: true }));
  let params: Params = { hidden: random.normal(b!, [64, 128]).div(8), output: random.normal(c!, [128, 1]).div(8) };
  let state = optimizer.init(params), value: NDArray;
  const losses: NDArray[] = [];
  for (let i = 0; i < STEPS; i++) {
    ({ params, state, value } = step(params, state, x, y));
    losses.push(value);
  }
  return [(await losses[0]!.data())[0] as number, (await deviceGet(losses)).at(-1)!.item() as number];
}

/** Trains with two threads where memory can be shared, and reports the first and last loss. */
export async function train(options: InitOptions): Promise<object> {
  config.update({ threads: 2 });
  const device = await init(options), hasThreads = device === "wasm" && typeof SharedArrayBuffer === "function";
  let losses: number[];
  for (let round = 1;; round++) {
    units.total = units.byWorkers = 0;
    losses = await fit();
    if (!hasThreads || units.byWorkers > 0 || round === MAX_ROUNDS) break;
    await new Promise<void>((resolve) => setTimeout(resolve, 100));
  }
  return { ...deviceInfo(), losses, units };
}

/** Training steps of the 784-1024-1024-10 network with momentum, on a batch of 128 that is already on the device. */
import * as jaxJs from "@jax-js/jax";
import { blockUntilReady, grad, jit, type NDArray, nn, tree } from "../mod.ts";
import { type Input, randomInput, toJaxJs, toOurs } from "./contenders.ts";
import { compare, type Contender, DEVICES } from "./harness.ts";

const SIZES = [784, 1024, 1024, 10], BATCH = 128, STEP_SIZE = 0.001, MASS = 0.9;

const params = SIZES.slice(1).flatMap((
  size,
  i,
) => [randomInput([SIZES[i], size], i, 0.05), randomInput([size], i, 0.01)]);
const velocities = params.map(({ shape }) => randomInput(shape, 0, 0));
const images = randomInput([BATCH, 784], 9);
const targets: Input = {
  shape: [BATCH, 10],
  values: () => Float32Array.from({ length: BATCH * 10 }, (_, i) => Number(i % 10 === Math.floor(i / 10) * 7 % 10)),
};

function ours(steps: number, donateArgnums: number[]): Contender {
  const loss = ([w1, b1, w2, b2, w3, b3]: NDArray[], x: NDArray, y: NDArray): NDArray => {
    const hidden = nn.relu(nn.relu(x.matmul(w1).add(b1)).matmul(w2).add(b2));
    return nn.logSoftmax(hidden.matmul(w3).add(b3)).mul(y).sum().div(-BATCH);
  };
  const step = jit(([p, v]: NDArray[][], x: NDArray, y: NDArray): NDArray[][] => {
    const next = tree.map((old, g) => old.mul(MASS).add(g), v, grad(loss)(p, x, y));
    return [tree.map((old, change) => old.sub(change.mul(STEP_SIZE)), p, next), next];
  }, { donateArgnums });
  const x = toOurs(images), y = toOurs(targets);
  let state = [params.map(toOurs), velocities.map(toOurs)];
  const advance = (count: number): NDArray[][] => {
    for (let i = 0; i < count; i++) state = step(state, x, y);
    return state;
  };
  return { run: () => blockUntilReady(advance(steps)), result: () => advance(2)[1][4].data() };
}

function peer(steps: number): Contender {
  type Tensor = jaxJs.Array;
  const { nn, numpy: np } = jaxJs;
  const loss = ([w1, b1, w2, b2, w3, b3]: Tensor[], x: Tensor, y: Tensor): Tensor => {
    const hidden = nn.relu(np.dot(nn.relu(np.dot(x, w1).add(b1)), w2).add(b2));
    return nn.logSoftmax(np.dot(hidden, w3).add(b3)).mul(y).sum().div(-BATCH);
  };
  const step = jaxJs.jit(([p, v]: Tensor[][], x: Tensor, y: Tensor): Tensor[][] => {
    const gradients = jaxJs.grad(loss)(p.map((old) => old.ref), x, y);
    const next = v.map((old, i) => old.mul(MASS).add(gradients[i]));
    return [p.map((old, i) => old.sub(next[i].ref.mul(STEP_SIZE))), next];
  });
  const x = toJaxJs(images), y = toJaxJs(targets);
  let state = [params.map(toJaxJs), velocities.map(toJaxJs)];
  const advance = (count: number): Tensor[][] => {
    for (let i = 0; i < count; i++) state = step(state, x.ref, y.ref);
    return state;
  };
  return {
    run: () => jaxJs.blockUntilReady(advance(steps)),
    result: async () => await advance(2)[1][4].ref.data() as Float32Array,
  };
}

for (const device of DEVICES) {
  // Waiting on a GPU costs jax-js 11 ms in Deno, so many steps share one wait.
  const steps = device === "wasm" ? 10 : 100;
  compare(`MNIST, ${steps} steps`, device, {
    "jaxts": () => ours(steps, []),
    "jax-js": () => peer(steps),
    "jaxts, donating": () => ours(steps, [0]),
  });
}

/** Compiled loops: a scan with a tiny state against plain JavaScript, and an LSTM's gradient against its forward pass. */
import { grad, lax, type NDArray, nn, numpy as np, valueAndGrad } from "../mod.ts";
import { type Benchmark, type Contender, type Device, type Input, input } from "./benchmark.ts";
import { contenderOf } from "./libraries/jaxts.ts";

const STEPS = 100_000, DT = 0.0001, STIFFNESS = 4, DAMPING = 0.1;
const oscillator: Input[] = [[1, 0], [STIFFNESS], [DAMPING]].map((values) => ({
  shape: values.length > 1 ? [values.length] : [],
  values: () => Float32Array.from(values),
}));

function finalState(start: NDArray, stiffness: NDArray, damping: NDArray): NDArray {
  const step = (state: NDArray): [NDArray, null] => {
    const [x, v] = state;
    const next = v.sub(x.mul(stiffness).add(v.mul(damping)).mul(DT));
    return [np.stack([x.add(next.mul(DT)), next]), null];
  };
  return lax.scan(step, start, null, { length: STEPS })[0];
}

/** The same loop by hand. With `positions`, it records each step's position for the backward pass. */
function simulate(positions?: Float64Array): [number, number] {
  let x = 1, v = 0;
  for (let i = 0; i < STEPS; i++) {
    if (positions) positions[i] = x;
    v -= (x * STIFFNESS + v * DAMPING) * DT;
    x += v * DT;
  }
  return [x, v];
}

/** The derivative of the final position by the stiffness, by a hand-written backward pass. */
function differentiate(): number[] {
  const positions = new Float64Array(STEPS);
  simulate(positions);
  let byX = 1, byV = 0, byStiffness = 0;
  for (let i = STEPS - 1; i >= 0; i--) {
    byV += byX * DT;
    byStiffness -= byV * DT * positions[i];
    byX -= byV * DT * STIFFNESS;
    byV -= byV * DT * DAMPING;
  }
  return [byStiffness];
}

const HIDDEN = 128, BATCH = 32, LENGTH = 200;
const lstm = [
  input([2 * HIDDEN, 4 * HIDDEN], 0, (x) => x / 10),
  input([4 * HIDDEN], 1, (x) => x / 10),
  input([LENGTH, BATCH, HIDDEN], 2),
];

function lstmLoss(weights: NDArray, bias: NDArray, inputs: NDArray): NDArray {
  const step = ([h, c]: NDArray[], x: NDArray): [NDArray[], NDArray] => {
    const [i, f, g, o] = np.split(np.concatenate([x, h], 1).matmul(weights).add(bias), 4, 1);
    const cell = nn.sigmoid(f).mul(c).add(nn.sigmoid(i).mul(np.tanh(g)));
    const hidden = nn.sigmoid(o).mul(np.tanh(cell));
    return [[hidden, cell], hidden];
  };
  const zeros = np.zeros([BATCH, HIDDEN]);
  return np.square(lax.scan(step, [zeros, zeros], inputs)[1]).mean();
}

/** The gradients, and then the loss, which is checked against the forward pass. */
function gradientAndLoss(weights: NDArray, bias: NDArray, inputs: NDArray): NDArray[] {
  const [loss, gradients] = valueAndGrad(([w, b]: NDArray[]) => lstmLoss(w, b, inputs))([weights, bias]);
  return [...gradients, loss];
}

/** The benchmarks of loops for `device`. */
export function loops(device: Device): Benchmark[] {
  const ours = (f: (...args: NDArray[]) => NDArray | NDArray[], inputs: Input[]) => (): Promise<Contender> =>
    contenderOf((args) => [f(...args)].flat(), { inputs }, device);
  const byHand = (f: () => number[]) => (): Promise<Contender> => {
    let last: number[] = [];
    return Promise.resolve({ run: () => last = f(), result: () => last });
  };
  const slope = (start: NDArray, stiffness: NDArray, damping: NDArray): NDArray =>
    grad((k: NDArray) => finalState(start, k, damping).get(0))(stiffness);
  const rows: [string, Benchmark["contenders"]][] = [
    ["oscillator scan", { "jaxts": ours(finalState, oscillator), "plain JavaScript": byHand(() => simulate()) }],
    ["oscillator gradient", { "jaxts": ours(slope, oscillator), "plain JavaScript": byHand(differentiate) }],
    ["LSTM", { "forward": ours(lstmLoss, lstm), "gradient": ours(gradientAndLoss, lstm) }],
  ];
  return rows.slice(device === "wasm" ? 0 : -1).map(([name, contenders]) => ({ name, device, calls: 1, contenders }));
}

/**
 * How much faster two one-thread processes train than one, at a fixed batch for each.
 *
 *     deno run -A bench/scaling.ts [BATCH]
 */
import {
  config,
  distributed,
  grad,
  init,
  lax,
  type NDArray,
  nn,
  numpy as np,
  optim,
  pmap,
  random,
  stax,
} from "@x/jaxts";
import { runJob } from "../scripts/mpirun.ts";

const INPUTS = 784, WIDTH = 512, CLASSES = 10;
const DEFAULT_BATCH = 512, WARM_UP_STEPS = 10, MEASURED_MS = 2000, ROUNDS = 2;

/** Trains as one process of a job. The first prints the mean milliseconds of a step. */
async function train(batch: number): Promise<void> {
  config.update({ threads: 1 });
  await init("wasm");
  await distributed.initialize();
  const hidden = [stax.dense(WIDTH), stax.relu] as const;
  const model = stax.serial(...hidden, ...hidden, stax.dense(CLASSES), stax.logSoftmax);
  const optimizer = optim.sgd(0.001, { momentum: 0.9 });
  type Params = stax.ParamsOf<typeof model>;
  const loss = (params: Params, x: NDArray, y: NDArray): NDArray => model.apply(params, x).mul(y).sum(1).mean().neg();
  const update = pmap((params: Params, state: optim.OptState, x: NDArray, y: NDArray): [Params, optim.OptState] => {
    const [updates, next] = optimizer.update(lax.pmean(grad(loss)(params, x, y), "batch"), state);
    return [optim.applyUpdates(params, updates), next];
  }, { axisName: "batch", inAxes: [null, null, 0, 0], outAxes: null, donateArgnums: [0, 1] });

  const x = random.normal(random.key(1 + distributed.processIndex()), [1, batch, INPUTS]);
  const y = nn.oneHot(np.arange(batch).mod(CLASSES).reshape([1, batch]), CLASSES);
  let { params } = model.init(random.key(0), [batch, INPUTS]);
  let state = optimizer.init(params);
  const time = (steps: number): number => {
    const started = performance.now();
    for (let step = 0; step < steps; step++) [params, state] = update(params, state, x, y);
    return (performance.now() - started) / steps;
  };
  time(WARM_UP_STEPS);
  const milliseconds = time(distributed.broadcast(Math.ceil(MEASURED_MS / time(WARM_UP_STEPS))));
  if (distributed.processIndex() === 0) console.log(milliseconds);
}

async function compare(batch: number): Promise<void> {
  const best = [Infinity, Infinity];
  for (let run = 0; run < 2 * ROUNDS; run++) {
    const { code, stdout, stderr } = await runJob(run % 2 + 1, ["bench/scaling.ts", String(batch), "--rank"]);
    if (code !== 0) throw new Error(`The job failed with the status ${code}:\n${stderr}`);
    best[run % 2] = Math.min(best[run % 2], Number(stdout));
  }
  console.log(`A ${INPUTS}-${WIDTH}-${WIDTH}-${CLASSES} network, with ${batch} examples for each process in a step`);
  best.forEach((ms, i) => {
    console.log(
      `${i + 1} of one thread: ${ms.toFixed(2)} ms a step, ${Math.round((i + 1) * batch / ms * 1000)} examples/s`,
    );
  });
  console.log(`Two processes train ${(2 * best[0] / best[1]).toFixed(2)}x as fast as one`);
}

const batch = Number(Deno.args[0] ?? DEFAULT_BATCH);
if (!Number.isInteger(batch) || batch < 1) {
  throw new RangeError(`The batch is "${Deno.args[0]}"; use a whole number above 0`);
}
await (Deno.args[1] === "--rank" ? train(batch) : compare(batch));

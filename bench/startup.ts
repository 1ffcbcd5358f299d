/**
 * Measures what users wait for before any work: importing the library, and compiling programs of growing size.
 *
 *     deno run -A bench/startup.ts [DEVICE]
 */
import { init, jit, type NDArray, nn, numpy as np } from "../mod.ts";

function fastestRun(source: string): number {
  const script = Deno.makeTempFileSync({ suffix: ".ts" });
  Deno.writeTextFileSync(script, source);
  const times = Array.from({ length: 9 }, () => {
    const command = new Deno.Command(Deno.execPath(), { args: ["run", "--no-config", script] });
    const started = performance.now(), { success } = command.outputSync();
    if (!success) throw new Error(`This script failed: ${source}`);
    return performance.now() - started;
  });
  Deno.removeSync(script);
  return Math.min(...times);
}

const library = import.meta.resolve("../mod.ts");
const adding = `import { numpy as np } from "${library}"; np.ones(3).add(np.ones(3)).dataSync();`;
const overhead = fastestRun(adding) - fastestRun("");
console.log(`Importing and adding two arrays: ${overhead.toFixed(0)} ms more than an empty script`);

/** Layers of products, reductions and elementwise work, each with its own constant so that no two are alike. */
function deep(x: NDArray, weights: NDArray, layers: number): NDArray {
  for (let i = 0; i < layers; i++) {
    const y = np.tanh(x.matmul(weights).mul(1 + i / layers));
    x = x.add(nn.relu(y.sub(y.mean(1, { keepdims: true }))));
  }
  return x;
}

const device = await init(Deno.args[0] ?? "wasm");
for (const layers of [25, 250, 2500]) {
  const f = jit((x: NDArray, weights: NDArray) => deep(x, weights, layers));
  const args = [np.ones([16, 16]), np.eye(16)] as const;
  const started = performance.now();
  await f(...args).blockUntilReady();
  const elapsed = performance.now() - started, { eqns } = f.lower(...args).jaxpr;
  console.log(`First call of ${eqns.length} equations on ${device}: ${elapsed.toFixed(0)} ms`);
}

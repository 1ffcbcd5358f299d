/** Workloads in jaxts, as users write them: no result is freed. */
import { blockUntilReady, grad, init, jit, lax, type NDArray, nn, numpy as np, vmap } from "../../mod.ts";
import type { Contender, Device } from "../benchmark.ts";
import type { Ops, Workload } from "../workload.ts";

const OPS: Ops<NDArray> = {
  add: (a, b) => a.add(b),
  sub: (a, b) => a.sub(b),
  mul: (a, b) => a.mul(b),
  div: (a, b) => a.div(b),
  selu: (x) => np.where(x.gt(0), x, np.exp(x).mul(1.67).sub(1.67)).mul(1.05),
  relu: (x) => nn.relu(x),
  softmax: (x) => nn.softmax(x),
  logSoftmax: (x) => nn.logSoftmax(x),
  standardize: (x) => nn.standardize(x),
  sum: (x) => x.sum(),
  reshape: (x, shape) => x.reshape(shape),
  transpose: (x, permutation) => x.transpose(permutation),
  matmul: (a, b, transposeRight) => a.matmul(transposeRight ? np.swapaxes(b, -1, -2) : b),
  conv: (image, weights, stride) =>
    lax.convGeneralDilated(image, weights, [stride, stride], [[1, 1], [1, 1]], {
      dimensionNumbers: ["NHWC", "HWIO", "NHWC"],
    }),
  flatten: (image) => image.reshape([image.shape[0], -1]),
  grad: (loss, params) => grad(loss)(params),
  vmap: (f, xs) => vmap(f)(xs),
  sort: (x) => np.sort(x),
  cumsum: (x) => np.cumsum(x),
  fft(real, imaginary) {
    const spectrum = np.fft.fft(lax.complex(real, imaginary));
    return [np.real(spectrum), np.imag(spectrum)];
  },
  cholesky: (a) => np.linalg.cholesky(a),
  solve: (a, b) => np.linalg.solve(a, b),
  svd(a) {
    const [u, s, vh] = np.linalg.svd(a, { fullMatrices: false });
    return [u, vh, s];
  },
};

/** `f`, jitted unless the workload is eager, on the workload's inputs. With `donate`, a step gives up its old state. */
export async function contenderOf(
  f: (args: NDArray[]) => NDArray[],
  { inputs, stateCount, isEager }: Omit<Workload, "name" | "compute">,
  device: Device,
  donate: number = 0,
): Promise<Contender> {
  await init(device);
  let args = inputs.map(({ shape, values }) => np.array(values()).reshape(shape)), results: NDArray[] = [];
  await blockUntilReady(args);
  const spread = (...xs: NDArray[]): NDArray[] => f(xs);
  const call = isEager ? spread : jit(spread, { donateArgnums: Array.from({ length: donate }, (_, i) => i) });
  return {
    run(calls) {
      for (let i = 0; i < calls; i++) {
        results = call(...args);
        if (stateCount) args = [...results, ...args.slice(results.length)];
      }
      return blockUntilReady(results);
    },
    result: () => results.at(-1)!.data(),
  };
}

/** `workload` in jaxts. */
export function create(workload: Workload, device: Device, donate?: number): Promise<Contender> {
  return contenderOf((args) => workload.compute(OPS, args), workload, device, donate);
}

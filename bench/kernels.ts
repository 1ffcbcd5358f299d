/** Workloads of one or a few kernels. peers.py has the same ones, under the same names. */
import { type Device, type Input, input } from "./benchmark.ts";
import type { Workload } from "./workload.ts";

const NEITHER: Device[] = ["wasm", "webgpu"];

function matmul(name: string, left: number[], right: number[], calls?: number): Workload {
  return { name, calls, inputs: [input(left, 0), input(right, 1)], compute: (ops, [x, y]) => [ops.matmul(x, y)] };
}

function products(device: Device): Workload[] {
  const isCpu = device === "wasm", largest = isCpu ? 2000 : 5000, few = isCpu ? 1 : 5;
  return [
    ...(isCpu ? [2000] : [4096, 5000]).map((n) => matmul(`matmul ${n}`, [n, n], [n, n], few)),
    {
      name: `x·xᵀ ${largest}`,
      calls: few,
      inputs: [input([largest, largest], 0)],
      compute: (ops, [x]) => [ops.matmul(x, x, true)],
    },
    matmul("matmul 64", [64, 64], [64, 64], 200),
    matmul("matmul 127", [127, 127], [127, 127], 200),
    matmul("matmul 1000x10x1000", [1000, 10], [10, 1000]),
    matmul("matrix-vector 2048", [2048, 2048], [2048, 1]),
    matmul("64 matmuls of 64", [64, 64, 64], [64, 64, 64]),
  ];
}

const STREAMS: Workload[] = [
  {
    name: "SELU 1M, waiting for each",
    calls: 1,
    inputs: [input([1e6], 0, (x) => 3 * x)],
    compute: (ops, [x]) => [ops.selu(x)],
  },
  { name: "softmax 4096x1024", inputs: [input([4096, 1024], 0)], compute: (ops, [x]) => [ops.softmax(x)] },
  { name: "sum 4M", inputs: [input([4e6], 0, Math.abs)], compute: (ops, [x]) => [ops.sum(x)] },
  {
    name: "eager add of 16",
    calls: 1000,
    isEager: true,
    inputs: [input([16], 0), input([16], 1)],
    compute: (ops, [x, y]) => [ops.add(x, y)],
  },
  { name: "trivial jitted call", calls: 1000, inputs: [input([16], 0)], compute: (ops, [x]) => [ops.add(x, 1)] },
];

/** A symmetric matrix with a heavy diagonal, which is positive definite. */
function positiveDefinite(n: number): Input {
  const values = (): Float32Array<ArrayBuffer> => {
    const noise = input([n, n], 0).values();
    return noise.map((x, at) =>
      x + noise[at % n * n + Math.floor(at / n)] + (at % (n + 1) === 0 ? 4 * Math.sqrt(n) : 0)
    );
  };
  return { shape: [n, n], values };
}

/** The library routines. With `scale` 10 they get about ten times the data, to show how their time grows. */
export function routines(scale: 1 | 10): Workload[] {
  const [count, exponent, order, rank] = scale === 1 ? [1, 20, 1024, 256] : [10, 23, 3238, 810];
  const common = { calls: 1, withoutTfjs: NEITHER }, list = [input([count * 1e6], 0)];
  return [
    { ...common, name: `sort ${count}M`, inputs: list, compute: (ops, [x]) => [ops.sort(x)] },
    { name: `cumsum ${count}M`, calls: 1, inputs: list, compute: (ops, [x]) => [ops.cumsum(x)] },
    {
      ...common,
      name: `FFT 2^${exponent}`,
      inputs: [input([2 ** exponent], 0), input([2 ** exponent], 1)],
      compute: (ops, [real, imaginary]) => ops.fft(real, imaginary),
    },
    {
      ...common,
      name: `Cholesky ${order}`,
      inputs: [positiveDefinite(order)],
      compute: (ops, [a]) => [ops.cholesky(a)],
    },
    {
      ...common,
      name: `solve ${order}`,
      // jax-js cannot jit it.
      isEager: true,
      inputs: [positiveDefinite(order), input([order], 1)],
      compute: (ops, [a, b]) => [ops.solve(a, b)],
    },
    { ...common, name: `SVD ${rank}`, inputs: [input([rank, rank], 0)], compute: (ops, [a]) => ops.svd(a) },
    {
      name: `3x3 convolution and gradient, batch ${64 * scale}`,
      calls: 1,
      withoutTfjs: ["wasm"],
      inputs: [{ ...input([64 * scale, 28, 28, 32], 0), isImage: true }, input([3, 3, 32, 64], 1, (x) => x / 10)],
      compute: (ops, args) =>
        ops.grad(([x, weights]) => {
          const y = ops.conv(x, weights, 1);
          return ops.sum(ops.mul(y, y));
        }, args),
    },
  ];
}

/** The workloads of single kernels for `device`. */
export function kernels(device: Device): Workload[] {
  return [...products(device), ...STREAMS];
}

/** Workloads in TensorFlow.js, which has no `jit`: its own fused operations, with memory freed by `tidy`. */
import * as tf from "@tensorflow/tfjs";
import type { Contender, Device } from "../benchmark.ts";
import type { Ops, Workload } from "../workload.ts";

function absent(): never {
  throw new Error("TensorFlow.js lacks this operation");
}

const OPS: Ops<tf.Tensor> = {
  add: tf.add,
  sub: tf.sub,
  mul: tf.mul,
  div: tf.div,
  // Its own SELU has the same constants, to three digits.
  selu: tf.selu,
  relu: tf.relu,
  softmax: tf.softmax,
  logSoftmax: tf.logSoftmax,
  standardize(x) {
    const { mean, variance } = tf.moments(x, -1, true);
    return tf.mul(tf.sub(x, mean), tf.rsqrt(tf.add(variance, 1e-5)));
  },
  sum: (x) => tf.sum(x),
  reshape: tf.reshape,
  transpose: tf.transpose,
  matmul: (a, b, transposeRight) => tf.matMul(a, b, false, transposeRight),
  conv: (image, weights, stride) =>
    tf.conv2d(image as tf.Tensor4D, weights as tf.Tensor4D, stride, 1, "NHWC", 1, "floor"),
  flatten: (image) => tf.reshape(image, [image.shape[0], -1]),
  grad: (loss, params) => tf.grads((...at) => loss(at))(params),
  cumsum: (x) => tf.cumsum(x),
  vmap: absent,
  sort: absent,
  fft: absent,
  cholesky: absent,
  solve: absent,
  svd: absent,
};

/** `workload` in TensorFlow.js. */
export async function create({ inputs, compute, stateCount }: Workload, device: Device): Promise<Contender> {
  await (device === "wasm" ? import("@tensorflow/tfjs-backend-wasm") : import("@tensorflow/tfjs-backend-webgpu"));
  if (!await tf.setBackend(device)) throw new Error(`TensorFlow.js cannot start its ${device} backend`);
  let args = inputs.map(({ shape, values }) => tf.tensor(values(), shape)), results: tf.Tensor[] = [];
  return {
    async run(calls) {
      for (let i = 0; i < calls; i++) {
        const old = stateCount ? args : results;
        results = tf.tidy(() => compute(OPS, args));
        if (stateCount) args = [...results, ...args.slice(results.length)];
        tf.dispose(old.slice(0, results.length));
      }
      if (device === "wasm") return;
      const first = tf.tidy(() => tf.slice(tf.reshape(results.at(-1)!, [-1]), 0, 1));
      await first.data();
      first.dispose();
    },
    result: () => results.at(-1)!.data(),
  };
}

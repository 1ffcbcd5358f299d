/** Single kernels: a large matrix product, and a fused elementwise function. */
import { numpy as jnp } from "@jax-js/jax";
import { numpy as np } from "../mod.ts";
import { ours, peer, randomInput } from "./contenders.ts";
import { compare, DEVICES } from "./harness.ts";

for (const device of DEVICES) {
  const n = device === "wasm" ? 2000 : 5000;
  const matrices = [randomInput([n, n], 0), randomInput([n, n], 1)];
  compare(`matmul ${n}`, device, {
    "jaxts": ours((x, y) => np.dot(x, y), matrices),
    "jax-js": peer((x, y) => jnp.dot(x, y), matrices),
  });

  const values = [randomInput([1_000_000], 0, 3)];
  compare("SELU 1M", device, {
    "jaxts": ours((x) => np.where(x.gt(0), x, np.exp(x).mul(1.67).sub(1.67)).mul(1.05), values),
    "jax-js": peer((x) => jnp.where(x.ref.greater(0), x.ref, jnp.exp(x).mul(1.67).sub(1.67)).mul(1.05), values),
  });
}

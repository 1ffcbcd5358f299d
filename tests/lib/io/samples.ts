/** Sample data for the tests of files. */
import { io, numpy as np } from "../../../mod.ts";
import { DTYPES } from "../../../core/dtype.ts";

export const fixture = (name) => new URL(`fixtures/${name}`, import.meta.url);

/** `CUBE` in make_fixtures.py. */
export const cube = () => np.arange(24).reshape([2, 3, 4]).sub(5);

/** An array of each dtype but `lacking`, named for it. */
export function everyDtype(lacking) {
  return Object.fromEntries(
    DTYPES.filter((dtype) => dtype !== lacking).map((dtype) => [dtype, cube().add(5).astype(dtype)]),
  );
}

/** Writes the files that make_fixtures.py checks. */
export async function writeSamples(folder) {
  await io.save(`${folder}/cube.npy`, cube());
  await io.save(`${folder}/nothing.npz`, {});
  await io.save(`${folder}/all.npz`, everyDtype("bfloat16"));
  await io.save(`${folder}/packed.npz`, everyDtype("bfloat16"), { compress: true });
  await io.save(`${folder}/all.safetensors`, everyDtype("complex128"), { metadata: { note: "ß" } });
  await io.saveCheckpoint(`${folder}/checkpoint.safetensors`, { layers: [{ cube: cube() }], step: 3 });
}

/** The tree in fixtures/checkpoint_v1.safetensors. That file is never rewritten: every release must open it. */
export function versionOneTree() {
  return {
    layers: [{ weights: cube().div(4), bias: null }],
    "layers.0.weights": np.array([1, 2], np.bfloat16),
    wave: np.exp(np.arange(3).astype(np.complex64)).mul(0).add(1),
    step: 12,
    odd: [NaN, -0, -Infinity, 0.1, 2n ** 70n, "text", true, undefined, [], {}],
  };
}

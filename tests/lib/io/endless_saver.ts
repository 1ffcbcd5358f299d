/** Saves checkpoints to one path until it is killed, and prints a line after each. */
import { io, numpy as np } from "../../../mod.ts";

for (let step = 0; step < 1000; step++) {
  await io.saveCheckpoint(Deno.args[0], { step, weights: np.full([2_000_000], step) });
  console.log(step);
}

/** One process of a test job: `rank.ts DEVICE FOLDER SCENARIO...`. A failed check ends the job. */
import { config, distributed, grad, init, io, jit, lax, numpy as np, pmap, tree, vmap } from "../../mod.ts";
import { assert, assertEquals, assertThrows } from "../support/std_assert.ts";
import { initialParams, train } from "./training.ts";

const [device, folder, ...scenarios] = Deno.args;
await init(device);
const total = pmap((x) => lax.psum(x, "i"), "i");
// A program compiled before the job starts must not be reused in it.
assertEquals(total(np.ones([1])).toArray(), [1]);
if (scenarios.includes("ownThreads")) config.update({ threads: 5 });
await distributed.initialize();
const index = distributed.processIndex(), count = distributed.processCount();
const LOCAL = 2, size = LOCAL * count;

const mine = (x) => x.get(`${index * LOCAL}:${(index + 1) * LOCAL}`);
const contents = (arrays) => tree.leaves(arrays).map((x) => [String(x.aval), Array.from(x.dataSync(), String)]);
const whole = np.arange(size * size * 2).mul(7).mod(11).sub(5).reshape([size, size, 2]);

function assertLikeVmap(f, x) {
  assertEquals(contents(pmap(f, "i")(mine(x))), contents(tree.map(mine, jit(vmap(f, { axisName: "i" }))(x))));
}

const ring = Array.from({ length: size }, (_, i) => [i, (i + 3) % size]);
const moves = (x) => [
  lax.psum(x, "i"),
  lax.allGather(x, "i", { axis: 1 }),
  lax.allToAll(x, "i", 0, 1),
  lax.psumScatter(x, "i", { tiled: true }),
  lax.ppermute(x, "i", ring),
  lax.ppermute(x, "i", [[size - 1, 0], [0, 1]]),
];
const energy = (x) => moves(x.mul(lax.axisIndex("i"))).map((y) => y.mul(y).sum()).reduce((a, b) => a.add(b));

async function failAfterCheckpoint(fail) {
  for (let step = 0;; step++) {
    if (index === 0) await io.saveCheckpoint(`${folder}/checkpoint`, { step, params: np.full([1000], step) });
    total(np.ones([1]));
    if (index === 1 && step === 2) fail();
  }
}

const SCENARIOS = {
  collectives() {
    assertEquals(total(np.ones([1])).toArray(), [count]);
    const x = whole.astype("float32");
    assertLikeVmap((x) => [moves(x), lax.axisIndex("i"), lax.psum(1, "i"), lax.psum(np.ones([0]), "i")], x);
    assertLikeVmap((x) => [grad(energy)(x), vmap(moves)(np.stack([x, x.neg()]))], x);
    assertLikeVmap((x) => lax.scan((sum, row) => [lax.pmax(sum.add(row), "i"), sum], np.zeros([2]), x), x);
    const nested = (map) => map(map((row) => lax.psum(row, ["i", "j"]), { axisName: "j" }), { axisName: "i" });
    assertEquals(contents(nested(pmap)(mine(x))), contents(mine(nested(vmap)(x))));
    const outside = (map) => grad((x) => map(energy, { axisName: "i" })(x).sum());
    assertEquals(contents(outside(pmap)(mine(x))), contents(mine(jit(outside(vmap))(x))));
  },
  dtypes() {
    const wide = device === "wasm" ? ["int64", "uint64", "float64", "complex128"] : [];
    const dtypes = ["bool", "int8", "uint8", "int16", "uint32", "float16", "bfloat16", "complex64", ...wide];
    const leaves = dtypes.map((dtype) => whole.mul(dtype.includes("int") ? 25 : 1).astype(dtype));
    const real = leaves.filter((x) => !x.dtype.startsWith("complex")).concat(np.where(whole.eq(5), NaN, whole));
    const reduce = (
      [all, real],
    ) => [lax.psum(all, "i"), lax.pmax(real, "i"), lax.pmin(real, "i"), lax.pmax(all[7], "i")];
    const expected = tree.map(mine, jit(vmap(reduce, { axisName: "i" }))([leaves, real]));
    assertEquals(contents(pmap(reduce, "i")(tree.map(mine, [leaves, real]))), contents(expected));
  },
  broadcast() {
    const sent = distributed.broadcast({ step: index + 0.1, last: index === count - 1, x: np.full([99], index) }, {
      root: count - 1,
    });
    assertEquals([sent.step, sent.last, sent.x.get(98).item()], [count - 1 + 0.1, true, count - 1]);
  },
  disagreements() {
    const refuses = (f, part) => assertThrows(f, TypeError, part), isFirst = index === 0;
    refuses(() => total(np.ones([1, isFirst ? 2 : 3])), "process 1 has reached psum of float32[3]");
    refuses(() => total(np.ones([1]).astype(isFirst ? "float32" : "int32")), "process 1 has reached psum of int32[]");
    refuses(() => total(np.ones([isFirst ? 1 : 2])), `of size ${2 * count}`);
    refuses(() => pmap((x) => (isFirst ? lax.psum : lax.pmax)(x, "i"), "i")(np.ones([1])), "reached pmax");
    refuses(() => distributed.broadcast(isFirst ? { a: 1 } : { b: 1 }), "The processes disagree");
    assertEquals(total(np.ones([1])).toArray(), [count]);
  },
  threads: () => assertEquals(config.values.threads, Math.max(1, Math.floor(navigator.hardwareConcurrency / count))),
  ownThreads: () => assertEquals(config.values.threads, 5),
  train: () =>
    io.saveCheckpoint(`${folder}/params${index}`, train(distributed.broadcast(initialParams(index)), index, count)),
  shutdown() {
    distributed.shutdown();
    assert(!distributed.isInitialized());
    assertEquals(total(np.ones([1])).toArray(), [1]);
  },
  endEarly() {
    // Either process may be the first to report and end the job, and a launcher that aborts may drop their output.
    console.error = (message) => Deno.writeTextFileSync(`${folder}/errors`, `${message}\n`, { append: true });
    try {
      if (index === 0) total(np.ones([1]));
    } catch (error) {
      console.error(error.message);
      throw error;
    }
  },
  throws: () =>
    failAfterCheckpoint(() => {
      throw new Error("the data ran out");
    }),
  exits: () => failAfterCheckpoint(() => Deno.exit(3)),
  killed: () => failAfterCheckpoint(() => Deno.kill(Deno.pid, "SIGKILL")),
};

for (const name of scenarios) await SCENARIOS[name]();

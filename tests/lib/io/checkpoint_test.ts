import { assert, assertEquals, assertRejects, assertThrows } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { evalShape, grad, io, jit, NDArray, numpy as np, optim, random, stax, tree } from "../../../mod.ts";
import { describeOnDevices } from "../../support/devices.ts";
import { withFolder } from "../../support/process.ts";
import { fixture, versionOneTree } from "./samples.ts";

const plain = (value) => tree.map((x) => x instanceof NDArray ? [String(x.aval), [...x.dataSync()]] : x, value);

class Point {
  constructor(x, y) {
    Object.assign(this, { x, y });
  }
}
tree.register(Point);

describeOnDevices("checkpoints", (it) => {
  it("open as version 1 saved them", async () => {
    assertEquals(plain(await io.loadCheckpoint(fixture("checkpoint_v1.safetensors"))), plain(versionOneTree()));
  });

  it("hold any tree, even one that is donated while it is being saved", () =>
    withFolder(async (folder) => {
      const make = () => ({
        ...versionOneTree(),
        ...JSON.parse('{"__proto__": 1}'),
        large: np.arange(999),
        parts: np.linalg.slogdet(np.eye(2)),
      });
      const value = make(), saving = io.saveCheckpoint(`${folder}/run`, value);
      jit((x) => x.add(1), { donateArgnums: 0 })(value.large);
      await saving;
      const loaded = await io.loadCheckpoint(`${folder}/run`);
      assertEquals(plain(loaded), plain(make()));
      assertEquals(loaded.parts.sign.item(), 1);
    }));
});

describe("checkpoints", () => {
  it("restore classes from a template, and check against it", () =>
    withFolder(async (folder) => {
      const path = `${folder}/run`, like = { at: new Point(np.zeros(2), 0) };
      await io.saveCheckpoint(path, { at: new Point(np.ones(2), 5) });
      const { at } = await io.loadCheckpoint(path, { like });
      assertEquals([at instanceof Point, at.x.toArray(), at.y], [true, [1, 1], 5]);
      await assertRejects(() => io.loadCheckpoint(path), TypeError, "{ like }");
      await assertRejects(
        () => io.loadCheckpoint(path, { like: { at: new Point(np.zeros(3), 0) } }),
        TypeError,
        "float32[3]",
      );
      await assertRejects(() => io.loadCheckpoint(path, { like: { ...like, more: 1 } }), TypeError, "at, more");
      await assertRejects(() => io.saveCheckpoint(path, { f: [new Map()] }), TypeError, "at f.0");
    }));

  it("go to bytes and back, and check against shapes that were never computed", async () => {
    const make = (size) => ({ w: np.arange(size), at: new Point(np.ones(2), null) });
    const bytes = await io.encodeCheckpoint(make(3));
    assertEquals(plain(await io.loadCheckpoint(bytes, { like: evalShape(() => make(3)) })), plain(make(3)));
    await assertRejects(() => io.loadCheckpoint(bytes, { like: evalShape(() => make(4)) }), TypeError, "int32[4]");
  });

  it("refuse other files, and later versions", async () => {
    await assertRejects(() => io.loadCheckpoint(fixture("weights.safetensors")), io.FormatError, "io.load");
    const later = await io.encode({}, "safetensors", {
      metadata: { format: "jaxts.checkpoint", version: "2", tree: "null" },
    });
    await assertRejects(() => io.loadCheckpoint(later), io.FormatError, "upgrade");
  });

  it("let a run continue bit for bit", () =>
    withFolder(async (folder) => {
      const model = stax.serial(stax.dense(64), stax.batchNorm(), stax.dropout(0.2), stax.gelu, stax.dense(1));
      const optimizer = optim.adamw(optim.cosineDecaySchedule(0.01, 20)),
        data = random.normal(random.key(0), [100, 30]);
      const step = jit(({ params, state, memory, key }, x) => {
        const [next, now] = random.split(key);
        const loss = (p) => {
          const [y, changed] = model.applyWithState(p, state, x, { train: true, key: now });
          return [optim.l2Loss(y, x.get(":", ":1")).mean(), changed];
        };
        const [gradients, changed] = grad(loss, { hasAux: true })(params),
          [updates, learned] = optimizer.update(gradients, memory, params);
        return { params: optim.applyUpdates(params, updates), state: changed, memory: learned, key: next };
      });
      const epoch = (run) => [...io.batches(data, 32, { key: run.key })].reduce((old, x) => step(old, x), run);
      const { params, state } = model.init(random.key(1), data.shape);
      const halfway = epoch({ params, state, memory: optimizer.init(params), key: random.key(2) });
      await io.saveCheckpoint(`${folder}/run`, halfway);
      assertEquals(plain(epoch(await io.loadCheckpoint(`${folder}/run`))), plain(epoch(halfway)));
    }));

  it("stay whole when the process is killed", () =>
    withFolder(async (folder) => {
      for (const delay of [3, 11]) {
        const args = ["run", "-A", `${import.meta.dirname}/endless_saver.ts`, `${folder}/run`];
        const saver = new Deno.Command(Deno.execPath(), { args, stdout: "piped" }).spawn(),
          lines = saver.stdout.getReader();
        await lines.read();
        await new Promise((resolve) => setTimeout(resolve, delay));
        saver.kill("SIGKILL");
        await Promise.all([saver.status, lines.cancel()]);
        const { step, weights } = await io.loadCheckpoint(`${folder}/run`);
        assert(weights.eq(step).all().item());
      }
    }));
});

describeOnDevices("io.batches", (it) => {
  const data = () => ({ x: np.arange(10), y: [np.arange(20).reshape([10, 2])] });

  it("keeps the order without a key, and the short last batch unless told", () => {
    assertEquals([...io.batches(data(), 4)].map(({ x }) => x.toArray()), [[0, 1, 2, 3], [4, 5, 6, 7], [8, 9]]);
    assertEquals(io.batches(data(), 4, { dropRemainder: true }).length, 2);
  });

  it("shuffles all the arrays alike, using each example once", () => {
    const shuffled = io.batches(data(), 4, { key: random.key(0) }),
      seen = [...shuffled].flatMap(({ x }) => x.toArray());
    assertEquals(seen, random.permutation(random.key(0), 10).toArray());
    assertEquals(shuffled.get(1).y[0].get(":", 0).toArray(), seen.slice(4, 8).map((i) => 2 * i));
  });

  it("names arrays that do not match", () => {
    assertThrows(() => io.batches([np.ones(3), np.ones(4)], 2), RangeError, "float32[4]");
    assertThrows(() => io.batches(data(), 0), RangeError, "batch size");
    assertThrows(() => io.batches(data(), 2, { key: 0 }), TypeError, "random.key");
  });
});

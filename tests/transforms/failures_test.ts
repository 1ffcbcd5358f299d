import { assert, assertEquals, assertRejects, assertStrictEquals, assertThrows } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import {
  checkpoint,
  customJvp,
  customVjp,
  debug,
  defaultDevice,
  devicePut,
  EscapedTracerError,
  evalShape,
  grad,
  hessian,
  jacfwd,
  jit,
  jvp,
  lax,
  linearize,
  linearTranspose,
  makeJaxpr,
  memoryStats,
  numpy as np,
  pmap,
  valueAndGrad,
  vjp,
  vmap,
} from "../../mod.ts";
import { assertClose } from "../support/arrays.ts";
import { withSettings } from "../support/compiles.ts";
import { describeOnDevices, DEVICES } from "../support/devices.ts";

const same = (a) => a;
const total = (f) => (a) => f(a).sum();

/** Every place where the library calls a user's function `f`, which returns what it gets. */
const places = {
  jit: (f, x) => jit(f)(x),
  lower: (f, x) => jit(f).lower(x),
  grad: (f, x) => grad((a) => f(a))(x.sum()),
  jvp: (f, x) => jvp(f, [x], [x]),
  vjp: (f, x) => vjp(f, x),
  linearize: (f, x) => linearize(f, x),
  linearTranspose: (f, x) => linearTranspose(f, x),
  jacfwd: (f, x) => jacfwd(f)(x),
  hessian: (f, x) => hessian(f)(x),
  vmap: (f, x) => vmap(f, { axisName: "i" })(x),
  pmap: (f, x) => pmap(f, "i")(x),
  checkpoint: (f, x) => checkpoint(f)(x),
  makeJaxpr: (f, x) => makeJaxpr(f)(x),
  evalShape: (f, x) => evalShape(f, x),
  scan: (f, x) => lax.scan(f, 0, x),
  map: (f, x) => lax.map(f, x, { batchSize: 1 }),
  foriLoop: (f, x) => lax.foriLoop(0, 2, f, x),
  "a loop's body": (f, x) => lax.whileLoop((a) => a.sum().gt(0), f, x),
  "a loop's condition": (f, x) => lax.whileLoop(f, same, x),
  cond: (f, x) => lax.cond(true, f, same, x),
  switch: (f, x) => lax.switch(1, [same, f], x),
  associativeScan: (f, x) => lax.associativeScan(f, [x]),
  reduce: (f, x) => lax.reduce(x, 0, f, [0]),
  customRoot: (f, x) => lax.customRoot(same, x, (_, a) => a, (_, a) => f(a)),
  customLinearSolve: (f, x) => lax.customLinearSolve(f, x, (_, a) => a),
  "a custom function": (f, x) => vmap(customJvp(f, same))(x),
  "a jvp rule": (f, x) => grad(total(jit(customJvp(same, ([a]) => f(a)))))(x),
  fwd: (f, x) => grad(total(customVjp(same, f, same)))(x),
  bwd: (f, x) => grad((a) => lax.map(customVjp(same, (b) => [b, b], f), a).sum())(x),
  "a nest": (f, x) => jit(vmap(grad((a) => lax.scan((c) => [lax.cond(true, checkpoint(f), same, c), 0], a, x)[0])))(x),
  "a loop under disableJit": (f, x) => withSettings({ disableJit: true }, () => jit(() => lax.scan(f, 0, x))()),
};

function thrownBy(f) {
  try {
    f();
  } catch (error) {
    return error;
  }
  throw new Error("Nothing was thrown");
}

const slopes = jit(vmap(grad((a) => a.mul(a))));

/** Checks that no trace, named axis or change of device is left behind. */
function assertUsable(x, device) {
  assertEquals(slopes(x.add(1)).toArray(), [4, 6]);
  assertEquals(defaultDevice(), device);
  assertThrows(() => lax.axisSize("i"), TypeError, "unbound");
}

describeOnDevices("a function that fails while it is traced", (it, device) => {
  it("passes on whatever it throws, and leaves its tracers dead", () => {
    const x = np.array([1, 2]);
    for (const [name, run] of Object.entries(places)) {
      for (const thrown of [new SyntaxError("mine"), "text", undefined]) {
        const fail = (a) => {
          np.add([a].flat()[0], x);
          throw thrown;
        };
        assertStrictEquals(thrownBy(() => run(fail, x)), thrown, name);
        assertUsable(x, device);
      }
    }
    let leaked;
    assertThrows(() => grad(jit((a) => (leaked = a).get(5)))(x), RangeError);
    assertThrows(() => leaked.add(1), EscapedTracerError);
  });

  it("may overflow the stack", () => {
    const x = np.array([1, 2]), endless = (a) => endless(a).add(1);
    for (const run of Object.values(places)) assertThrows(() => run(endless, x), RangeError, "stack");
    for (const name of ["jit", "jvp", "checkpoint", "cond", "a loop's body"]) {
      const nesting = (a) => places[name](nesting, a);
      assertThrows(() => nesting(x), Error, "stack");
      assertUsable(x, device);
    }
  });

  it("is refused if it is async or a generator", async () => {
    const x = np.array([1, 2]);
    const later = async (a) => (await a).add(1);
    function* steps(a) {
      yield a;
    }
    for (const run of Object.values(places)) {
      assertThrows(() => run(later, x), TypeError, "async functions cannot be transformed");
      assertThrows(() => run(steps, x), TypeError, "generator functions cannot be transformed");
    }
    assertThrows(() => jit((a) => ({ next: later(a) }))(x), TypeError, "result.next is a promise");
    // The abandoned functions fail now, which must not end the process.
    await new Promise((resolve) => setTimeout(resolve));
    assertUsable(x, device);
  });

  it("is traced afresh by the next call, and may be caught inside another trace", () => {
    let isBroken = true;
    const check = () => assert(!isBroken, "broken"), x = np.array([1, 2]);
    const doubling = customVjp(same, (a) => [a, null], (_, g) => (check(), [g.mul(2)]));
    const slope = grad(jit((a) => lax.map(doubling, a).sum()));
    assertThrows(() => slope(x), Error, "broken");
    const recovering = (a) => (thrownBy(() => vmap(jit((b) => (np.sin(b), check())))(a)), a.mul(a).sum());
    assertClose(jit(grad(recovering))(x), [2, 4]);
    isBroken = false;
    assertClose(slope(x), [2, 2]);
  });

  it("keeps its donated arguments", () => {
    const state = np.ones([1000]);
    assertThrows(() => jit((s) => s.add(1).reshape([3]), { donateArgnums: 0 })(state), Error, "reshape");
    const pick = jit((s, i) => s.at(i).set(5), { donateArgnums: 0 }), next = pick(state, 1);
    assertThrows(() => pick(next, 1000), RangeError);
    assertEquals(next.sum().item(), 1004);
  });
});

describeOnDevices("a callback that throws", (it, device) => {
  const check = (step) => assert(step.item() < 2, "diverged");

  it("reaches the caller from inside a loop, and the function runs again", async () => {
    const run = jit((a, n) => lax.foriLoop(0, n, (i, c) => (debug.callback(check, i), c.add(1)), a));
    const x = np.array([1, 2]);
    await assertRejects(async () => await run(x, 5).data(), Error, "diverged");
    assertClose(run(x, 2), [3, 4]);
    assertUsable(x, device);
  });

  it("leaves donated arguments as they were", () => {
    const step = jit((s, n) => {
      const next = s.add(1);
      debug.callback(check, next.get(0).mul(n));
      return next;
    }, { donateArgnums: 0 });
    const state = np.ones([1000]);
    assertThrows(() => step(state, 1), Error, "diverged");
    assertEquals(state.sum().item(), 1000);
    assertEquals(step(state, 0).sum().item(), 2000);
    assertThrows(() => state.sum(), TypeError, "donated");
  });
});

describe("an array that a failed trace captured", () => {
  it("is freed when it is disposed of", () => {
    // Collecting other arrays can only lower the second figure.
    const weights = np.ones([2 ** 20]).add(1);
    assertThrows(() => jit((a) => lax.add(a, weights).reshape([3]))(1), Error, "reshape");
    const before = memoryStats().wasm.bytesInUse;
    weights.dispose();
    assert(before - memoryStats().wasm.bytesInUse >= 2 ** 22);
  });
});

describe("interleaved asynchronous training loops", () => {
  const loss = (w, x) => np.square(lax.scan((h, v) => [np.tanh(h.mul(w).add(v)), null], w, x)[0].sub(0.5)).mean();
  const step = jit((w, x, rate) => {
    const [value, slope] = valueAndGrad(loss)(w, x);
    return [w.sub(slope.mul(rate)), value];
  }, { donateArgnums: 0 });

  /** Trains on `device`. At the step `failAt` its batch has the wrong shape. */
  async function train(device, rate, failAt, log = []) {
    let w = devicePut(np.linspace(0, 1, 100), device);
    for (let i = 0; i < 6; i++) {
      const [next, value] = step(w, np.full(i === failAt ? [3, 7] : [3], i / 10), rate);
      w = next;
      assertEquals(w.device, device);
      log.push((await value.data())[0]);
    }
    return log;
  }

  for (const other of DEVICES) {
    it(`on wasm and ${other} give what each gives alone, even if a third throws`, async () => {
      const alone = [await train("wasm", 20), await train(other, 5)], cutShort = [];
      assert(alone[0][5] !== alone[1][5]);
      const [first, failed, second] = await Promise.allSettled([
        train("wasm", 20),
        train(other, 5, 3, cutShort),
        train(other, 5),
      ]);
      assertEquals([first.value, second.value], alone);
      assert(failed.reason instanceof TypeError);
      assertEquals(cutShort, alone[1].slice(0, 3));
    });
  }
});

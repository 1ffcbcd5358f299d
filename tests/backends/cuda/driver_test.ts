/** The driver layer of the CUDA backend, against a stand-in for NVIDIA's library. */
import { assert, assertEquals, assertRejects, assertThrows } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { debug, deviceInfo, devicePut, init, jit, lax, memoryStats, numpy as np } from "../../../mod.ts";
import { CudaStandIn } from "../../support/cuda_stand_in.ts";
import { runAlone } from "../../support/process.ts";

const MIB = 2 ** 20;

/** A started device, its library, and a function that makes arrays of ones on it without a kernel. */
async function open(options) {
  const driver = new CudaStandIn(options);
  const device = await driver.start();
  const ones = (length) => devicePut(np.array(new Float32Array(length).fill(1)), device);
  return { driver, device, ones };
}

async function withVariable(name, value, f) {
  const previous = Deno.env.get(name);
  Deno.env.set(name, value);
  try {
    return await f();
  } finally {
    if (previous === undefined) Deno.env.delete(name);
    else Deno.env.set(name, previous);
  }
}

/** Several kernels, since each reduction needs all of the one before. */
function chain(x) {
  for (let i = 1; i <= 4; i++) x = np.roll(x.sub(x.sum()), i).mul(i + 1);
  return x;
}

describe("starting cuda", () => {
  const refusal = `const { init } = await import("${new URL("../../../mod.ts", import.meta.url)}");
    report([await init("cuda").catch((error) => error.message), await init() === "cuda"]);`;

  it("names the permission that it lacks, which init() never asks for", async () => {
    const [message, isChosen] = await runAlone(refusal);
    assert(message.includes("--allow-ffi") && message.includes('init("wasm")'), message);
    assertEquals(isChosen, false);
  });

  it("is the choice of init() only with a card, and unless WebGPU is asked for", async () => {
    const gpu = { requestAdapter: () => Promise.resolve(null) };
    try {
      const chosen = [await new CudaStandIn().during(() => init({ gpu }))];
      for (const cards of [[], [{}]]) chosen.push(await new CudaStandIn({ cards }).during(init));
      assertEquals(chosen, ["wasm", "wasm", "cuda"]);
    } finally {
      await init("wasm");
    }
  });

  it("says that it needs Deno", async () => {
    const [message] = await runAlone(refusal, "delete Deno.dlopen;");
    assert(message.includes("this runtime is not Deno"), message);
  });

  it("says that the driver is missing", async () => {
    const [message] = await runAlone(refusal, "Deno.dlopen = () => { throw new Error('Could not open library'); };");
    assert(/libcuda|nvcuda/.test(message) && message.includes("install it"), message);
  });

  it("tells no card from an old card, an old driver and a broken one", async () => {
    await assertRejects(() => open({ cards: [] }), Error, "finds no card");
    await assertRejects(() => open({ cards: [{ architecture: 52 }] }), Error, "compute capability 5.2");
    await assertRejects(() => open({ version: 11080 }), Error, "is for CUDA 11.8, and 12.0 is needed");
    const broken = Object.assign(new CudaStandIn(), { refusals: { cuInit: [803] } });
    await assertRejects(() => broken.start(), Error, "unsupported display driver");
  });

  it("gives each MPI rank on a machine its own card, and shares them when they run out", async () => {
    const cards = [{ name: "First" }, { name: "Second" }];
    const cardOf = (variable, rank) =>
      withVariable(variable, String(rank), async () => deviceInfo((await open({ cards })).device).description);
    assert((await cardOf("OMPI_COMM_WORLD_LOCAL_RANK", 1)).startsWith("Second (card 1 of 2"));
    assert((await cardOf("MPI_LOCALRANKID", 1)).startsWith("Second"));
    assert((await cardOf("SLURM_LOCALID", 2)).startsWith("First"));
  });

  it("writes code for the card, or for the older one that a setting asks for", async () => {
    const targetOf = (architecture, path) =>
      withVariable("JAXTS_CUDA_PRODUCTS", path, async () => {
        const { driver, ones } = await open({ cards: [{ architecture }] });
        ones(1).neg().item();
        return driver.modules[0].match(/\.target (\w+)/)[1];
      });
    const targets = [];
    for (const choice of [[90, ""], [90, "mma"], [90, "fma"], [120, ""], [86, ""], [61, ""]]) {
      targets.push(await targetOf(...choice));
    }
    assertEquals(targets, ["sm_90a", "sm_80", "sm_75", "sm_80", "sm_80", "sm_61"]);
    await assertRejects(() => targetOf(86, "wgmma"), RangeError, "only by mma or fma");
  });
});

describe("compiling for cuda", () => {
  it("puts a program's kernels in one module", async () => {
    const { driver, ones } = await open();
    await jit(chain)(ones(5000)).blockUntilReady();
    assert(driver.launches.length >= 4);
    assertEquals(driver.modules.length, 1);
  });

  it("puts the new kernels of eager operations in one module, and launches known ones at once", async () => {
    const { driver, ones } = await open();
    const x = ones(10);
    np.tanh(np.sin(x).add(x)).sum().item();
    assertEquals([driver.modules.length, driver.launches.length], [1, 4]);
    np.sin(x);
    assertEquals([driver.modules.length, driver.launches.length], [1, 5]);
  });

  it("uses one kernel for many shapes of an eager operation", async () => {
    const { driver, ones } = await open();
    const layer = (rows, columns) => {
      const x = ones(rows * columns).reshape([rows, columns]);
      return x.add(ones(columns)).max(1).dataSync();
    };
    layer(600, 400);
    ones(2 ** 21).neg().dataSync();
    const compiled = driver.modules.length;
    for (const shape of [[601, 400], [555, 440], [900, 320]]) layer(...shape);
    ones(2 ** 21 + 12345).neg().dataSync();
    assertEquals(driver.modules.length, compiled);
  });

  it("starts work that nobody reads", async () => {
    const { driver, ones } = await open();
    np.sin(ones(10));
    await null;
    assertEquals(driver.launches.length, 1);
  });

  it("fails the results of a module that is refused, and what is made of them, but nothing else", async () => {
    const { driver, ones } = await open();
    const x = ones(3);
    const earlier = await x.neg().blockUntilReady();
    const justBefore = x.neg();
    driver.refusals.cuModuleLoadDataEx = [218];
    const failed = np.sin(x);
    assertThrows(() => failed.toArray(), Error, "PTX JIT compilation failed");
    await assertRejects(() => failed.neg().data(), Error, "PTX JIT compilation failed");
    assertEquals([x, earlier, justBefore, np.sin(x)].map((each) => each.toArray().length), [3, 3, 3, 3]);
  });
});

describe("a CUDA graph", () => {
  it("launches what single launches would, as the buffers change", async () => {
    const record = async (refusals) => {
      const { driver, ones } = await open();
      driver.refusals = refusals;
      const f = jit(chain);
      const kept = [ones(5000)];
      for (let i = 0; i < 5; i++) kept.push(await f(kept.at(-1)).blockUntilReady());
      return driver;
    };
    const replayed = await record({});
    const single = await record({ cuGraphInstantiateWithFlags: [2, 2] });
    assertEquals([replayed.count("cuGraphLaunch"), single.count("cuGraphLaunch")], [4, 0]);
    assertEquals(replayed.launches, single.launches);
  });

  it("needs no update where arguments are donated", async () => {
    const { driver, ones } = await open();
    const f = jit(chain, { donateArgnums: 0 });
    let x = ones(5000).neg();
    for (let i = 0; i < 6; i++) x = f(x);
    assertEquals([driver.count("cuGraphLaunch"), driver.count("cuGraphExecKernelNodeSetParams_v2")], [5, 0]);
  });

  it("needs none either where a few sets of buffers take turns", async () => {
    const { driver, ones } = await open();
    const f = jit(chain, { donateArgnums: 0 });
    const states = [ones(5000).neg(), ones(5000).neg(), ones(5000).neg()];
    const rounds = Array.from({ length: 5 }, () => {
      [driver.calls, driver.launches] = [[], []];
      states.forEach((x, i) => states[i] = f(x));
      return { launches: driver.launches, updates: driver.count("cuGraphExecKernelNodeSetParams_v2") };
    });
    assertEquals(rounds[4], { launches: rounds[1].launches, updates: 0 });
  });

  it("lets kernels overlap only where the driver and their code can", async () => {
    for (const [architecture, version, overlaps] of [[90, 12030, true], [90, 12020, false], [89, 13000, false]]) {
      const { driver, ones } = await open({ version, cards: [{ architecture }] });
      const f = jit(chain);
      await f(f(ones(5000))).blockUntilReady();
      assertEquals([driver.count("cuGraphLaunch"), driver.count("cuGraphAddDependencies_v2") > 0], [1, overlaps]);
      const kernels = driver.modules.join().split(".entry").slice(1);
      assert(kernels.every((kernel) => kernel.includes("griddepcontrol.wait") === (architecture === 90)));
    }
  });

  it("replays the body of a loop", async () => {
    const { driver, ones } = await open();
    await lax.foriLoop(0, 20, (_, x) => chain(x), ones(2 ** 16)).blockUntilReady();
    assertEquals(driver.count("cuGraphLaunch"), 19);
  });
});

describe("a profile on cuda", () => {
  it("has the card's time for each kernel, and destroys its events", async () => {
    const { driver, ones } = await open();
    const x = ones(5000);
    await jit(chain)(x).blockUntilReady();
    const count = driver.launches.length;
    const { ms, kernels } = await debug.profile(() => jit(chain)(x));
    assertEquals([ms, kernels.reduce((total, { calls }) => total + calls, 0)], [count, count]);
    assertEquals(driver.count("cuEventDestroy_v2"), driver.count("cuEventCreate"));
  });
});

describe("cuda's memory", () => {
  const small = { cards: [{ memoryBytes: 20 * MIB }] };

  it("is used again, with nothing freed by hand", async () => {
    const { driver, ones } = await open(small);
    let x = ones(MIB / 4);
    for (let i = 0; i < 200; i++) x = x.neg();
    await x.blockUntilReady();
    assertEquals(driver.launches.length, 200);
  });

  it("is taken from the driver in few calls, and all given back", async () => {
    const { driver, ones } = await open(small);
    const arrays = Array.from({ length: 200 }, (_, i) => ones(1000 + i % 2));
    assert(driver.count("cuMemAlloc_v2") <= 10);
    assertEquals(arrays.map((x) => x.dataSync().length), arrays.map(({ size }) => size));
    for (const x of arrays) x.dispose();
    assertEquals([ones(5 * MIB).size, driver.usedBytes], [5 * MIB, 20 * MIB]);
  });

  it("fills the card, although there is no room for several arrays at once", async () => {
    const { ones } = await open(small);
    assertEquals(Array.from({ length: 20 }, () => ones(MIB / 4)).length, 20);
  });

  it("runs out with a RangeError that names checkpoint, and loses no array", async () => {
    const { ones } = await open(small);
    const x = ones(2 * MIB);
    const f = jit((x) => [x.neg(), np.sin(x), np.cos(x)], { donateArgnums: 0 });
    assertThrows(() => f(x), RangeError, "checkpoint");
    assertEquals(x.dataSync().at(-1), 1);
  });

  it("is given back to make room for a kernel, except what waiting work needs", async () => {
    const { driver, ones } = await open(small);
    const x = ones(MIB / 4);
    ones(3 * MIB).dispose();
    driver.moduleBytes = 10 * MIB;
    const y = np.sin(x);
    const z = y.neg();
    y.dispose();
    await z.blockUntilReady();
    assertEquals([driver.launches.length, driver.usedBytes <= 13 * MIB], [2, true]);
  });

  it("keeps a donated argument when there is no room for a kernel", async () => {
    const { driver, ones } = await open(small);
    const x = await ones(MIB).neg().blockUntilReady();
    driver.moduleBytes = 19 * MIB;
    assertThrows(() => jit(np.sin, { donateArgnums: 0 })(x), RangeError, "checkpoint");
    assertEquals(x.dataSync().length, MIB);
  });

  it("refuses a complex array whose parts it could not address", async () => {
    const { ones } = await open();
    const spread = jit((x) => np.broadcastTo(x.astype("complex64"), [2 ** 30]));
    assertThrows(() => spread(ones(1)), RangeError, "1073741823 elements");
  });

  it("holds arrays past 4 GiB with at most an eighth to spare", async () => {
    const { device, ones } = await open();
    const x = jit((x) => np.broadcastTo(x, [2 ** 30 + 2 ** 28 + 1]).neg())(ones(1));
    const ratio = memoryStats()[device].bytesInUse / (4 * x.size);
    assert(ratio >= 1 && ratio <= 1.125, String(ratio));
  });
});

describe("a fault on the card", () => {
  it("reaches every reader, of any array", async () => {
    const { driver, ones } = await open();
    const x = await ones(4).neg().blockUntilReady();
    const y = x.neg();
    driver.fault = 700;
    assertThrows(() => y.toArray(), Error, "an illegal memory access");
    await assertRejects(() => x.data(), Error, "run the program again");
    await assertRejects(async () => await x.neg().blockUntilReady(), Error, "was lost");
  });
});

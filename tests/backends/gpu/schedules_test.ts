/** Each schedule of the GPU generators, at a shape that reaches it, in the interpreter of threads. */
import { assert, assertEquals } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { config, init, lax, nn, numpy as np, registerBackend } from "../../../mod.ts";
import { agreementWithCpu, values } from "../../support/agreement.ts";
import { createGpuInterpreter, MINIMAL_GPU, TENSOR_GPU } from "../../support/gpu_interpreter.ts";

const ROUGHLY = { rtol: 1e-4, atol: 1e-5 };
const GPUS = {
  minimal: MINIMAL_GPU,
  tensor: TENSOR_GPU,
  // Its low limit on turns makes short loops pause.
  software: { ...MINIMAL_GPU, isSoftware: true, cutsLoopsShort: true, hasWideTypes: true },
};

let dispatched = [];
for (const [name, capabilities] of Object.entries(GPUS)) {
  registerBackend(name, () => createGpuInterpreter(name, capabilities, (launch) => dispatched.push(launch)));
  await init(name);
}
await init("wasm");

function instructionsIn(body) {
  return body.flatMap((each) => [each, ...instructionsIn(each.body ?? []), ...instructionsIn(each.otherwise ?? [])]);
}

/** Checks `f` on `gpu` against the CPU, and tells what was dispatched. */
function run(gpu, f, args, tolerance) {
  dispatched = [];
  agreementWithCpu(gpu)(f, args, tolerance);
  const instructions = [...new Set(dispatched)].flatMap(({ body }) => instructionsIn(body));
  return {
    launches: dispatched,
    names: dispatched.map(({ name }) => name),
    kinds: new Set(instructions.map(({ kind }) => kind)),
    matrixTypes: [...new Set(instructions.flatMap(({ instruction }) => instruction?.operand ?? []))],
    widestLoad: instructions.reduce((most, { targets = [] }) => Math.max(most, targets.length), 0),
  };
}

/** `result`, in a program that is more than an eager operation, and so gets code for its own shapes. */
function besideRoutine(result) {
  return [result, np.sort(np.arange(3).neg())];
}

function withX64(test) {
  config.update({ enableX64: true });
  try {
    test();
  } finally {
    config.update({ enableX64: false });
  }
}

for (const gpu of ["minimal", "tensor"]) {
  describe(`the schedules for a ${gpu} GPU`, () => {
    it("maps with sizes as parameters, and in vectors", () => {
      const longest = GPUS[gpu].hasLongVectors ? 8 : 4;
      const small = run(gpu, (x, y) => x.T.add(y), [values(5, 7), values(5)]);
      assert(small.launches[0].parameters.length > 0);
      assertEquals(run(gpu, (x) => [x.gt(0), x.mul(9).astype("int16")], [values(2 ** 15)]).widestLoad, longest);
    });

    it("runs past the end of an array where loads stay in the padding, or the device checks bounds", () => {
      const x = values(2 ** 15 + 2);
      assertEquals(run(gpu, np.negative, [x]).widestLoad, 4);
      const shifted = run(gpu, (x, y) => x.add(lax.slice(y, [7], [7 + x.size])), [x, values(x.size + 7)]);
      assertEquals(shifted.widestLoad, GPUS[gpu].checksBounds ? 4 : 1);
    });

    it("transposes in patches", () => {
      assertEquals(run(gpu, (x) => besideRoutine(x.T.neg()), [values(172, 191)]).names[0], "transpose");
    });

    it("reduces rows and columns", () => {
      for (const shape of [[3, 1031], [300, 10], [130, 37]]) {
        run(gpu, (x) => [x.sum(0), x.sum(1), x.gt(-1).all(1), x.argmax(0)], [values(...shape)]);
      }
      run(gpu, nn.softmax, [values(3, 300)], ROUGHLY);
    });

    it("multiplies tiles of either orientation, with ragged edges", () => {
      const { names, matrixTypes } = run(gpu, (x, y, b) => nn.relu(x.matmul(y).add(b)), [
        values(36, 100),
        values(100, 40),
        values(40),
      ]);
      assertEquals([names, matrixTypes], [["matmul"], []]);
      run(gpu, (x, y) => np.tanh(x.T.matmul(y.T)), [values(67, 45), values(47, 67)], ROUGHLY);
    });

    it("adds up the slices of a tile after one barrier, however many they are", () => {
      const layer = (x, y, bias) => nn.relu(x.matmul(y).add(bias));
      for (const [m, k, n] of [[130, 8, 132], [70, 30, 67], [30, 500, 10]]) {
        const { launches: [{ body }] } = run(gpu, layer, [values(m, k), values(k, n), values(n)]);
        // The main loop has the other two.
        assertEquals(instructionsIn(body).filter(({ kind }) => kind === "barrier").length, 3);
      }
    });

    it("splits a long sum between workgroups", () => {
      assertEquals(run(gpu, np.matmul, [values(8, 1100), values(1100, 16)]).launches.length, 2);
    });

    it("merges the updates of a scatter in shared memory", () => {
      const f = (at, x) => [np.zeros([100]).at(at).add(x), np.zeros([100]).at(at).max(x.add(at))];
      const { names, kinds } = run(gpu, f, [np.arange(4200).mod(100), values(4200)]);
      assert(names.includes("scatter"));
      assertEquals(kinds.has("atomic"), gpu === "tensor");
    });

    it("runs routines, alone and in teams", () => {
      run(gpu, (x, y) => [np.sort(x), np.cumsum(x), np.sort(y)], [values(301), values(20, 7)]);
      const x = values(20, 20);
      const { kinds } = run(gpu, np.linalg.cholesky, [x.matmul(x.T).add(np.eye(20).mul(20))], ROUGHLY);
      assert(kinds.has("broadcast"));
    });

    it("factors tall panels in strips, which are in shared memory if they fit", () => {
      for (const shape of [[2, 130, 19], [230, 12]]) {
        const { launches } = run(gpu, lax.linalg.lu, [np.sin(np.square(values(...shape).mul(9)))], ROUGHLY);
        const { memories, body } = launches.find(({ name }) => name === "LU panel");
        const height = shape.at(-2), fits = gpu === "tensor" || height < 200;
        assertEquals(memories.some(({ space, bytes }) => space === "shared" && bytes === 32 * height), fits);
        // A strip waits for global memory three times, and its columns never.
        if (fits) assertEquals(instructionsIn(body).filter((each) => each.includesGlobal).length, 3);
      }
    });

    it("runs small control flow in one launch", () => {
      for (const size of [2, 40]) {
        const next = ([i, x]) => [i.add(1), lax.cond(i.mod(3).eq(0), (x) => x.add(x.sum()), (x) => np.roll(x, 1), x)];
        const { names } = run(gpu, (x) => lax.whileLoop(([i]) => i.lt(5), next, [np.array(0, "int32"), x]), [
          values(size),
        ]);
        assertEquals(names.filter((name) => name !== "map"), ["while"]);
      }
    });

    it("gates the cases of a large branch", () => {
      const { launches } = run(gpu, (x) => lax.cond(x.get(0).gt(9), np.negative, np.square, x), [values(17_000)]);
      assert(launches.some(({ memories }) => memories.some(({ space }) => space === "uniform")));
    });

    it("generates a step that repeats only once", () => {
      const { launches } = run(gpu, (x, ws) => ws.reduce((x, w) => x.matmul(w), x), [
        values(4, 8),
        [values(8, 8), values(8, 8), values(8, 8)],
      ]);
      assertEquals([launches.length, new Set(launches).size], [3, 1]);
    });
  });
}

describe("shuffles", () => {
  it("reduce a row that fits a subgroup with no barrier", () => {
    const f = (x) => [x.sum(1), x.gt(0.9).any(1)];
    const { kinds } = run("tensor", f, [values(9, 100)]);
    assertEquals([kinds.has("shuffle"), kinds.has("barrier")], [true, false]);
    assertEquals(run("minimal", f, [values(9, 100)]).kinds.has("shuffle"), false);
  });

  it("come before shared memory for longer rows, and for columns", () => {
    for (const [shape, axis] of [[[3, 1000], 1], [[500, 6], 0]]) {
      const { kinds } = run("tensor", (x) => x.sum(axis), [values(...shape)]);
      assertEquals([kinds.has("shuffle"), kinds.has("barrier")], [true, true]);
    }
  });
});

describe("a reduction in subgroups", () => {
  it("takes several columns in each thread, in one pass or two", () => {
    const x = values(2, 131, 136);
    const centre = (x) => x.mul(8).sub(x.sum(1, { keepdims: true }));
    assertEquals(run("tensor", (x) => besideRoutine([x.sum(1), x.max(1)]), [x]).widestLoad, 4);
    assertEquals(
      run("tensor", (x) => besideRoutine(centre(x.astype("float32"))), [x.astype("bfloat16")]).widestLoad,
      8,
    );
    assertEquals(run("tensor", (x) => besideRoutine(x.sum(0)), [values(5, 2 ** 13)]).widestLoad, 4);
  });

  it("loads a row once for two passes", () => {
    const centre = (x) => besideRoutine(x.sub(x.max(1, { keepdims: true })));
    const [{ body }] = run("tensor", centre, [values(12, 3000).astype("bfloat16")]).launches;
    assertEquals(instructionsIn(body).filter(({ targets }) => targets?.length === 8).length, 2);
  });

  it("takes its sizes as parameters in an eager operation", () => {
    const f = (x) => x.sub(x.max(1, { keepdims: true }));
    for (const shape of [[9, 4000], [70, 99]]) {
      assert(run("tensor", f, [values(...shape)]).launches[0].parameters.length > 0);
    }
  });
});

describe("matrix instructions", () => {
  const product = (options) => (x, y) => np.matmul(x, y, { preferredElementType: "float32", ...options });

  it("multiply 16-bit operands of either orientation, with ragged edges and an epilogue", () => {
    for (const dtype of ["bfloat16", "float16"]) {
      const operands = (...shapes) => shapes.map((shape) => values(...shape).astype(dtype));
      const layer = (x, y, bias) => nn.relu(x.matmul(y).add(bias));
      assertEquals(run("tensor", layer, operands([36, 100], [100, 40], [40])).matrixTypes, [dtype]);
      assertEquals(run("tensor", (x, y) => product()(x.T, y.T), operands([67, 45], [47, 67])).matrixTypes, [dtype]);
    }
  });

  it("take batches, and a long sum in parts", () => {
    const operands = [values(2, 9, 1600), values(2, 1600, 15)].map((x) => x.astype("bfloat16"));
    const { launches, matrixTypes } = run("tensor", product(), operands);
    assertEquals([launches.length, matrixTypes], [2, ["bfloat16"]]);
  });

  it("round float32 only as far as the precision allows", () => {
    const operands = [values(40, 90), values(90, 40)];
    const chosen = (precision) => run("tensor", product({ precision }), operands).matrixTypes;
    assertEquals([undefined, "highest", "high", "default"].map(chosen), [[], [], ["tensorfloat32"], ["tensorfloat32"]]);
  });

  it("multiply float64", () =>
    withX64(() => {
      const operands = [values(41, 90), values(90, 40)].map((x) => x.astype("float64").add(2 ** -15));
      assertEquals(run("tensor", np.matmul, operands).matrixTypes, ["float64"]);
      assertEquals(run("software", np.matmul, operands).matrixTypes, []);
    }));
});

describe("64-bit types", () => {
  it("pass through reductions and scatters", () =>
    withX64(() => {
      const x = values(3, 1400).astype("float64").add(2 ** -30);
      for (const gpu of ["tensor", "software"]) {
        run(gpu, (x) => [x.sum(1), x.gt(0).any(1), x.mul(2 ** 50).astype("int64").max(1)], [x]);
        run(gpu, (at, x) => [np.zeros([100], { dtype: "float64" }).at(at).add(x), x.at(at).min(x.neg())], [
          np.arange(4200).mod(100),
          x.ravel(),
        ]);
      }
    }));
});

describe("a long launch", () => {
  it("pauses and goes on, alone or in a team", () => {
    for (const [size, length] of [[2, 7000], [33, 2500]]) {
      const { names } = run("software", (x) => lax.foriLoop(0, length, (_, x) => x.add(1), x), [values(size)]);
      assert(names.filter((name) => name === "loop").length > 1, `it was launched as ${names}`);
    }
  });

  it("keeps 64-bit variables through a pause", () =>
    withX64(() => {
      const x = values(36, 36).astype("float64");
      const { launches } = run("software", np.linalg.det, [x], { rtol: 1e-11, atol: 0 });
      assert(launches.some(({ stateSlot }) => stateSlot !== undefined));
    }));
});

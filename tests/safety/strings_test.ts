import { assert, assertEquals, assertThrows } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import * as jaxts from "../../mod.ts";
import { groupNames, loadProgram, readGroup } from "../conformance/inputs.ts";
import { assertClose } from "../support/arrays.ts";
import { gpuLike, intercept } from "../support/gpus.ts";

const { checkpoint, customJvp, customVjp, debug, grad, init, jit, lax, makeJaxpr, numpy: np, pmap, tree, vmap } = jaxts;

/** Text that would end a WGSL comment or statement, open an HTML element, or act in a replacement pattern. */
const MARKER = 'MARKER */\n}; <img src="x"> $& \\';
const named = (f) => Object.defineProperty(f, "name", { value: MARKER });
const display = (x) => x[Symbol.for("Jupyter.display")]();

/** Programs that each give a name to something, and that give twice their argument. */
const NAMING = {
  "a function": (x) => jit(named((y) => y.mul(2)))(x),
  "a checkpoint": (x) => grad(checkpoint(named((y) => y.mul(y).sum())))(x),
  "custom rules": (x) => {
    const inner = customVjp(named((y) => y.sum()), named((y) => [y.sum(), y]), named((y, g) => [y.mul(g)]));
    return grad(inner)(x).add(customJvp(named((y) => np.abs(y)), named(([y], [t]) => [np.abs(y), t]))(x));
  },
  "a loop and a branch": (x) => {
    const step = named((_, y) => lax.cond(y.sum().gt(0), named((z) => z.add(x.div(3))), named((z) => z), y));
    return lax.foriLoop(0, 3, step, x);
  },
  "a mapped axis": (x) => vmap((y) => lax.psum(y, MARKER).mul(y).div(1.5), { axisName: MARKER })(x),
  "a parallel axis": (x) => pmap((y) => y.mul(lax.psum(1, MARKER)), { axisName: MARKER })(x),
  "keys": (x) => {
    const input = Object.fromEntries([[MARKER, x], ["__proto__", x]]);
    return tree.leaves(jit((t) => tree.map(np.positive, t))(input)).reduce((a, b) => a.add(b));
  },
  "a static argument": (x) => jit((y, text) => y.mul(text === MARKER ? 2 : 0), { staticArgnums: 1 })(x, MARKER),
  "a callback's argument": (x) =>
    jit((y) => {
      debug.callback(named(() => {}), { [MARKER]: y });
      return y.add(y);
    })(x),
  "einsum labels": (x) => np.einsum("Ж,ж->Ж", x, np.ones(2)),
};

/** Starts WebGPU, and gives the list that all of its shaders and their labels are added to; `null` without a GPU. */
async function recordShaders() {
  if (Deno.env.get("JAXTS_TEST_DEVICE") === "wasm") return null;
  if (!Deno.env.get("JAXTS_REQUIRE_WEBGPU") && !await navigator.gpu?.requestAdapter()) return null;
  const gpu = gpuLike(), shaders = [];
  await init("webgpu", { gpu });
  intercept(gpu.device, "createShaderModule", (create, descriptor) => {
    shaders.push(`${descriptor.label}\n${descriptor.code}`);
    return create(descriptor);
  });
  await init("wasm");
  return shaders;
}

const shaders = await recordShaders();

function runNamingPrograms() {
  const results = Object.values(NAMING).flatMap((f) => [f, jit(f)].map((g) => g(np.array([1, 2]))));
  for (const result of results) assertClose(result, [2, 4]);
  return results;
}

describe("a user's strings", () => {
  if (shaders) {
    it("reach no shader", async () => {
      await init("webgpu");
      try {
        runNamingPrograms();
      } finally {
        await init("wasm");
      }
      assert(shaders.length >= 5, `only ${shaders.length} shaders were seen`);
      assertEquals(shaders.filter((code) => /MARKER|__proto__|[^\n -~]/.test(code)), []);
    });
  }

  it("reach no HTML", () => {
    for (const result of runNamingPrograms()) assert(!display(result)["text/html"].includes("MARKER"));
    // A traced array names its function, and so is shown as text alone.
    jit(named((x) => assertEquals(Object.keys(display(x)), ["text/plain"])))(np.ones(2));
  });

  it("cannot be a dtype or a size, which HTML shows", () => {
    assertThrows(() => np.zeros(2, { dtype: MARKER }), TypeError);
    assertThrows(() => np.ones(2).astype("constructor"), TypeError);
    assertThrows(() => np.zeros([MARKER]), TypeError);
    assertThrows(() => np.einsum(MARKER, np.ones(2)), Error, "einsum");
  });

  it("are refused, or left out of the program, in place of any number, dtype or option", () => {
    const places = new Set(), leaks = [];
    let accepted = 0;
    const isPlain = ({ jit, program }) => jit && program.length < 300 && !program.includes("`");
    for (const test of groupNames().flatMap(readGroup).filter(isPlain)) {
      for (
        const { 0: literal, index } of test.program.matchAll(
          /"[^"]*"|\bnp\.(float|u?int)\d+\b|(?<![\w.])-?\d[\d.]*(e[-+]?\d+)?\b/g,
        )
      ) {
        // One try for each parameter of each function.
        const before = test.program.slice(0, index);
        const place = /[\w.]+\([^(]*$/.exec(before)?.[0].replace(/\[[^\]]*\]|(?<=\[).*|[-\d.]+/g, "");
        if (places.has(place)) continue;
        places.add(place);
        const source = `${before}"MARKER"${test.program.slice(index + literal.length)}`;
        const text = stagedText(source, test.args);
        if (text !== null) accepted++;
        if (text?.includes("MARKER")) leaks.push(source);
      }
    }
    assert(places.size > 500 && accepted > 0, `${places.size} places were tried, and ${accepted} took a string`);
    assertEquals(leaks, []);
  });
});

/** The jaxpr of the program `source` as text, or `null` if tracing it throws. */
function stagedText(source, args) {
  const f = loadProgram(source), inputs = args.map(({ shape, dtype }) => jaxts.ShapeDtypeStruct(shape, dtype));
  try {
    return String(makeJaxpr(f)(...inputs));
  } catch {
    return null;
  }
}

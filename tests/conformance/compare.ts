/** Compares a result with what JAX returned: structure, dtype, shape and values. */
import { NDArray, numpy as np } from "../../mod.ts";
import { mix, sizeOf } from "./inputs.ts";

const DEFAULT_RTOL = { float64: 1e-11, float32: 2e-4, float16: 1e-2, bfloat16: 6e-2 };

function tolerances(want, expected, test) {
  if (!(want.dtype in DEFAULT_RTOL)) return { rtol: 0, atol: 0 };
  const rtol = test.rtol ?? DEFAULT_RTOL[want.dtype];
  const largest = Math.max(0, ...expected.filter(Number.isFinite).map(Math.abs));
  // A large result of tiny values, such as a wide softmax, is judged on its own scale.
  const scale = want.at && largest > 1e-6 && largest < 0.01 ? 10 * largest : Math.max(1, largest);
  return { rtol, atol: test.atol ?? 0.1 * rtol * scale };
}

/** A large result is recorded as samples and a weighted mean of all its elements. */
function compareChecksum(data, want, { rtol, atol }, fail) {
  let sum = 0, nonFinite = 0;
  for (let i = 0; i < data.length; i++) {
    if (Number.isFinite(Number(data[i]))) sum += Number(data[i]) * mix(i, 2);
    else nonFinite++;
  }
  if (nonFinite !== want.nonFinite) fail(`holds ${nonFinite} non-finite values, JAX gives ${want.nonFinite}`);
  const mean = sum / data.length;
  const allowed = (0.1 * rtol + 1e-9) * want.magnitude + 0.01 * atol;
  if (!(Math.abs(mean - want.checksum) <= allowed)) fail(`has checksum ${mean}, JAX gives ${want.checksum}`);
}

async function compareValues(got, want, test, fail) {
  const data = await got.data();
  if (data.length !== sizeOf(want.shape)) fail(`holds ${data.length} values`);
  const expected = want.data.map(Number).map(/^b?float(16|32)$/.test(want.dtype) ? Math.fround : Number);
  const { rtol, atol } = tolerances(want, expected, test);
  expected.forEach((w, i) => {
    const at = want.at?.[i] ?? i, g = Number(data[at]);
    const close = Number.isFinite(w) ? Math.abs(g - w) <= atol + rtol * Math.abs(w) : Object.is(g, w);
    if (!close) fail(`at ${at} is ${g}, JAX gives ${w}`);
  });
  if (want.at) compareChecksum(data, want, { rtol, atol }, fail);
}

/** Throws unless `got` matches the record `want`, within the tolerances of the case `test`. */
export async function compare(got, want, test, path = "result") {
  const fail = (why) => {
    throw new Error(`${path} ${why}`);
  };
  const isArray = got instanceof NDArray;
  if (want === null || typeof want !== "object") {
    // A static result may come back from a transform as a scalar array.
    const value = isArray && got.ndim === 0 ? (await got.data())[0] : got ?? null;
    if (value !== want && !(typeof want === "boolean" && value === +want)) fail(`is ${value}, JAX gives ${want}`);
  } else if (Array.isArray(want) || want.fields) {
    const entries = Object.entries(want.fields ?? want);
    const sameKind = got && typeof got === "object" && !isArray && Array.isArray(got) === Array.isArray(want);
    if (!sameKind || (Array.isArray(got) ? got : Object.keys(got)).length !== entries.length) {
      fail("has another structure than in JAX");
    }
    await Promise.all(entries.map(([key, value]) => compare(got[key], value, test, `${path}[${key}]`)));
  } else {
    if (!isArray && typeof got !== "number") fail("is not an array");
    const array = isArray ? got : np.array(got, { dtype: want.dtype });
    const [type, wanted] = [array, want].map(({ dtype, shape }) => `${dtype}[${shape}]`);
    if (type !== wanted) fail(`is ${type}, JAX gives ${wanted}`);
    if (!want.real) return await compareValues(array, want, test, fail);
    await Promise.all(["real", "imag"].map((part) => compare(np[part](array), want[part], test, `${path}.${part}`)));
  }
}

/** Assertions on arrays. */
import { assert, assertEquals } from "@std/assert";
import { NDArray } from "../../mod.ts";

function shapeOf(nested) {
  return Array.isArray(nested) ? [nested.length, ...shapeOf(nested[0])] : [];
}

/** Asserts that the array `actual` has the shape and values of `expected`: an array, a nested list or a number. */
export function assertClose(actual, expected, { rtol = 1e-5, atol = 1e-6 } = {}) {
  const isArray = expected instanceof NDArray;
  assertEquals([...actual.shape], isArray ? [...expected.shape] : shapeOf(expected), "the shapes differ");
  const got = actual.dataSync(), want = isArray ? expected.dataSync() : [expected].flat(Infinity);
  assertEquals(got.length, want.length);
  for (let i = 0; i < want.length; i++) {
    const g = Number(got[i]), w = Number(want[i]);
    const close = Number.isFinite(w) ? Math.abs(g - w) <= atol + rtol * Math.abs(w) : Object.is(g, w);
    if (!close) assert(false, `element ${i} is ${g}, but should be ${w}`);
  }
}

/** Stands in for `@std/assert` where JSR cannot be reached. Tests use only what both offer. */
import node from "node:assert/strict";

export function assert(condition, message = "Expected a true condition") {
  node.ok(condition, message);
}

export function assertEquals(actual, expected, message) {
  node.deepEqual(actual, expected, message);
}

export function assertNotEquals(actual, expected, message) {
  node.notDeepEqual(actual, expected, message);
}

export function assertStrictEquals(actual, expected, message) {
  node.equal(actual, expected, message);
}

export function assertAlmostEquals(actual, expected, tolerance = Math.abs(expected) * 1e-7, message) {
  const close = Object.is(actual, expected) || Math.abs(actual - expected) <= tolerance;
  node.ok(close, message ?? `Expected ${actual} to be within ${tolerance} of ${expected}`);
}

export function assertMatch(actual, pattern, message) {
  node.match(actual, pattern, message);
}

export function assertStringIncludes(actual, part, message) {
  node.ok(actual.includes(part), message ?? `Expected "${actual}" to include "${part}"`);
}

function checked(error, ErrorClass, part) {
  if (typeof ErrorClass !== "function") return error;
  node.ok(error instanceof ErrorClass, `Expected a ${ErrorClass.name}, but got ${error?.stack ?? error}`);
  if (part !== undefined) assertStringIncludes(error.message, part);
  return error;
}

export function assertThrows(f, ErrorClass, part) {
  try {
    f();
  } catch (error) {
    return checked(error, ErrorClass, part);
  }
  node.fail("Expected the function to throw");
}

export function assertRejects(f, ErrorClass, part) {
  return f().then(() => node.fail("Expected the promise to reject"), (error) => checked(error, ErrorClass, part));
}

/** Stands in for `@std/testing/bdd` where JSR cannot be reached. Tests use only what both offer. */
const suites = [];

export function describe(name, body) {
  suites.push(name);
  try {
    body();
  } finally {
    suites.pop();
  }
}

export function it(name, fn) {
  Deno.test([...suites, name].join(" > "), fn);
}

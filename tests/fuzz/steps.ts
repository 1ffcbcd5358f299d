/**
 * Runs a list of steps, including those that hold lists of their own: loops, branches, calls and maps. With
 * `rules.isUnrolled` JavaScript does the looping and branching, as a reference that shares nothing with the compiler's.
 */
import { isInexact } from "../../core/dtype.ts";
import { checkpoint, jit, lax, numpy as np, vmap } from "../../mod.ts";
import { ANY, Draw } from "./draw.ts";
import { OPERATIONS } from "./operations.ts";

const range = (count) => Array.from({ length: count }, (_, i) => i);

/** The magnitude of the floats that enter and leave a body. */
const boundAtEdge = (rules) => 4 * rules.least;
const withinEdge = (draw, x) => draw.bound > boundAtEdge(draw.rules) ? draw.tamed(x) : x;

/** The first operand and up to two more, often of its type, so that a body can swap them. */
function carryOf(draw) {
  const x = draw.operand();
  const another = () => draw.chance(0.7) ? draw.other(x.shape, x.dtype) : draw.other([draw.length(9)], draw.dtype());
  return [x, ...range(draw.int(0, 2)).map(another)].map((array) => withinEdge(draw, array));
}

/** A function from a list of arrays to a list with the shapes and dtypes of `types`. It closes over earlier values. */
function bodyOf(draw, steps, types) {
  const { rules } = draw, seed = draw.seed();
  return (args) => {
    const given = args.map((array) => ({ array, bound: boundAtEdge(rules) })).reverse();
    const values = runSteps(rules, steps, [...draw.values.map((value) => ({ ...value })), ...given]);
    return types.map(({ shape, dtype }, i) => {
      const choice = new Draw({ ...rules, fewestElements: 0 }, values, seed + i);
      choice.back = choice.chance(0.6) ? i : choice.int(0, steps.length + args.length + 1);
      return withinEdge(choice, choice.cast(choice.fitted(choice.operand(), shape), dtype));
    });
  };
}

/** `lax.whileLoop`, or its meaning. */
function repeat({ isUnrolled }, test, body, state) {
  if (!isUnrolled) return lax.whileLoop(test, body, state);
  while (test(state).item()) state = body(state);
  return state;
}

/** `vmap(f, { inAxes })` for a function of a list of arrays, or its meaning. */
export function mapped({ isUnrolled }, f, inAxes, args) {
  if (!isUnrolled) return vmap((...xs) => f(xs), { inAxes })(...args);
  const first = inAxes.findIndex((axis) => axis !== null);
  const rows = range(args[first].shape[inAxes[first]])
    .map((i) => f(args.map((x, j) => inAxes[j] === null ? x : lax.indexInDim(x, i, inAxes[j], false))));
  return rows[0].map((_, j) => np.stack(rows.map((row) => row[j])));
}

const NESTED = {
  scan(draw, steps) {
    const init = carryOf(draw), length = draw.pick([0, 1, 2, 3, 3, 5]), reverse = draw.chance(0.3);
    const { shape, dtype } = draw.pick(init), xs = withinEdge(draw, draw.other([length, ...shape], dtype));
    const body = bodyOf(draw, steps, [...init, { shape, dtype }]);
    const step = (carry, x) => {
      const results = body([...carry, x]);
      return [results.slice(0, -1), results.at(-1)];
    };
    if (!draw.rules.isUnrolled) return lax.scan(step, init, xs, { reverse }).flat();
    let carry = init;
    const ys = [];
    for (const i of reverse ? range(length).reverse() : range(length)) [carry, ys[i]] = step(carry, xs.get(i));
    return [...carry, length > 0 ? np.stack(ys) : xs];
  },
  fori(draw, steps) {
    const init = carryOf(draw), count = draw.int(0, 4), body = bodyOf(draw, steps, init);
    if (!draw.rules.isUnrolled) return lax.foriLoop(0, count, (i, carry) => body([...carry, i]), init);
    return range(count).reduce((carry, i) => body([...carry, np.array(i, "int32")]), init);
  },
  while(draw, steps) {
    if (draw.rules.isTransposed) return NESTED.fori(draw, steps);
    const init = carryOf(draw), count = np.mod(draw.other([], "int32"), 4), body = bodyOf(draw, steps, init);
    const isEarly = draw.chance(0.5), vote = bodyOf(draw, steps.slice(0, 1), [{ shape: [], dtype: "bool" }]);
    const test = ([i, ...carry]) => isEarly ? i.lt(count).or(i.lt(5).and(vote(carry)[0])) : i.lt(count);
    const step = ([i, ...carry]) => [i.add(1), ...body([...carry, i])];
    return repeat(draw.rules, test, step, [np.array(0, "int32"), ...init]).slice(1);
  },
  cond(draw, steps) {
    const args = carryOf(draw), flag = draw.other([], "bool");
    const [yes, no] = [steps, steps.slice(draw.int(1, 3))].map((own) => bodyOf(draw, own, args));
    return draw.rules.isUnrolled ? (flag.item() ? yes : no)(args) : lax.cond(flag, yes, no, args);
  },
  switch(draw, steps) {
    const args = carryOf(draw), index = draw.indices([], 3).astype("int32");
    const cases = [steps, steps.toReversed(), steps.slice(1)].map((own) => bodyOf(draw, own, args));
    return draw.rules.isUnrolled ? cases[Math.min(Math.max(index.item(), 0), 2)](args) : lax.switch(index, cases, args);
  },
  call(draw, steps) {
    const args = carryOf(draw), body = bodyOf(draw, steps, args), wrap = draw.pick([jit, checkpoint]);
    const f = draw.rules.isUnrolled ? body : wrap(body);
    return draw.chance(0.5) ? f(args) : f(f(args));
  },
  map(draw, steps) {
    const x = draw.operand(ANY, 1, false), axis = draw.axis(x), count = Math.min(x.shape[axis], 4);
    const row = { shape: x.shape.toSpliced(axis, 1), dtype: x.dtype };
    const args = [lax.sliceInDim(x, 0, count, 1, axis), draw.other([count], "int32")].map((y) => withinEdge(draw, y));
    return mapped(draw.rules, bodyOf(draw, steps, [row]), [axis, 0], args);
  },
};

export const PLAIN_NAMES = Object.keys(OPERATIONS);
export const NESTED_NAMES = Object.keys(NESTED);

/** `array`, halved along its longest axis until the program may hold it. */
function trimmed(array, { mostElements }) {
  while (array.size > mostElements || array.ndim > 5) {
    const axis = array.shape.indexOf(Math.max(...array.shape));
    if (array.ndim > 5) array = lax.collapse(array, 0, 2);
    else array = lax.sliceInDim(array, 0, array.shape[axis] >> 1, 1, axis);
  }
  return array;
}

/** Adds the results of `steps` to `values`, and returns that. A step is `[name, back, seed, body]`. */
export function runSteps(rules, steps, values) {
  for (const [name, back, seed, body] of steps) {
    const draw = new Draw(rules, values.slice(), seed, back);
    const results = [body ? NESTED[name](draw, body) : OPERATIONS[name](draw)].flat();
    const bound = body ? boundAtEdge(rules) : draw.bound;
    for (const result of results.reverse()) {
      const array = trimmed(result, rules);
      rules.onResult?.(array);
      // A long sum of fractions is scaled back, lest the next function saturate and hide it.
      const shrinks = rules.isSmooth && bound > rules.most && isInexact(array.dtype);
      values.push(shrinks ? { array: array.mul(bound ** -0.5), bound: bound ** 0.5 } : { array, bound });
    }
  }
  return values;
}

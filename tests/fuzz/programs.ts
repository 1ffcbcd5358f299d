/** Random programs, as plain data that fast-check makes and shrinks, and the functions that they stand for. */
import * as fc from "fast-check";
import { DTYPES, isInexact, isWide } from "../../core/dtype.ts";
import { jvp, vjp } from "../../mod.ts";
import { Draw } from "./draw.ts";
import { mapped, NESTED_NAMES, PLAIN_NAMES, runSteps } from "./steps.ts";

/** The lengths of axes and the sizes of arrays. The large sizes reach threads, tiles and split sums. */
const SCALES = {
  small: { lengths: [1, 2, 2, 3, 3, 4, 4, 5, 7, 8], fewestElements: 0, mostElements: 400 },
  medium: { lengths: [1, 2, 3, 4, 8, 12, 13, 16, 17, 31, 32, 33, 64, 67], fewestElements: 8, mostElements: 10_000 },
  large: {
    lengths: [1, 3, 4, 9, 24, 64, 100, 128, 129, 257, 300, 520, 1024, 2051, 8200, 16_400, 70_001],
    fewestElements: 1000,
    mostElements: 150_000,
  },
};

const seed = fc.noShrink(fc.nat(99_999));
const back = fc.constantFrom(0, 0, 0, 0, 1, 1, 2, 3, 5);
const weighted = (...pairs) => fc.oneof(...pairs.map(([weight, arbitrary]) => ({ weight, arbitrary })));
const sometimes = (times) => fc.constantFrom(...Array(times - 1).fill(false), true);

/** The operations that models are made of come up more often. */
const COMMON = "add add multiply reduce reduce center transpose reshape dot matmul scatter".split(" ");

function stepsOf(depth, maxLength) {
  const plain = fc.tuple(fc.noShrink(fc.constantFrom(...PLAIN_NAMES, ...COMMON)), back, seed);
  const nested = () => fc.tuple(fc.constantFrom(...NESTED_NAMES), back, seed, stepsOf(depth - 1, 4));
  return fc.array(depth > 0 ? weighted([8, plain], [1, nested()]) : plain, { minLength: 1, maxLength, size: "max" });
}

const TRANSFORMS = [...Array(8).fill([]), ["vmap"], ["vmap"], ["jvp"], ["grad"], ["grad"]];
const COMPOSED = [["grad", "vmap"], ["vmap", "grad"], ["grad", "jvp"], ["jvp", "vmap"]];

/** Programs. `transforms` are applied first to last, and each of `inputs` is the seed of one argument. */
export const programs = fc.record({
  scale: fc.constantFrom("small", "small", "small", "medium", "medium", "large"),
  transforms: weighted([11, fc.constantFrom(...TRANSFORMS)], [1, fc.constantFrom(...COMPOSED)]),
  isSmooth: sometimes(5),
  hasNonFinite: sometimes(4),
  hasWideTypes: sometimes(4),
  inputs: fc.array(seed, { minLength: 1, maxLength: 3 }),
  steps: stepsOf(2, 12),
  seed,
}, { noNullPrototype: true });

/** Whether the results of `program` are rounded, so that two right answers may differ. */
export function isRounded({ isSmooth, transforms }) {
  return isSmooth || transforms.some((name) => name !== "vmap");
}

/** Whether `program` may use 64 bits, which only the CPU has. */
export function needsCpu(program) {
  return program.hasWideTypes && !isRounded(program);
}

/** What every step of `program` obeys. A rounded program has one precision, which `isDouble` raises. */
function rulesOf(program, { isDouble = false, ...options }) {
  const { scale, transforms, isSmooth, hasNonFinite } = program;
  const [float, complex] = isDouble ? ["float64", "complex128"] : ["float32", "complex64"];
  const dtypes = isRounded(program)
    ? [...Array(8).fill(float), complex, "bool", "int32", "uint8"]
    : [...Array(4).fill(float), "int32", ...DTYPES.filter((dtype) => needsCpu(program) || !isWide(dtype))];
  return {
    ...SCALES[scale],
    ...options,
    ...isSmooth ? { least: 1, most: 16 } : { least: 4, most: 2 ** 23 },
    dtypes,
    isSmooth,
    hasNonFinite: hasNonFinite && !isRounded(program),
    isDifferentiated: transforms.some((name) => name !== "vmap"),
    isTransposed: transforms.includes("grad"),
  };
}

/** The shape and dtype of each argument, and the axis that `vmap` maps. Equal types are common, so that values meet. */
function argumentsOf(program, rules) {
  const batch = program.transforms.includes("vmap") ? 1 + program.seed % 4 : null, types = [];
  for (const seed of program.inputs) {
    const draw = new Draw(rules, [], seed), isFirst = types.length === 0;
    if (!isFirst && draw.chance(0.4)) {
      types.push({ ...types.at(-1), seed, isRepeat: draw.chance(0.3) });
      continue;
    }
    const rank = draw.pick([0, 1, 1, 2, 2, 2, 2, 3, 3, 4]);
    const lengths = draw.shape(rank).map((length) => draw.chance(0.015) ? 0 : length);
    const axis = batch && (isFirst || draw.chance(0.6)) ? draw.int(0, lengths.length) : null;
    const dtype = isFirst && isRounded(program) ? draw.dtype(["float"]) : draw.dtype();
    types.push({ seed, dtype, axis, shape: axis === null ? lengths : lengths.toSpliced(axis, 0, batch) });
  }
  return types;
}

/** New arguments for `program`. One array may be passed twice. */
export function inputsOf(program, options = {}) {
  const rules = rulesOf(program, options), inputs = [];
  for (const { shape, dtype, seed, isRepeat } of argumentsOf(program, rules)) {
    inputs.push(isRepeat ? inputs.at(-1) : new Draw(rules, [], seed).fresh(shape, dtype));
  }
  return inputs;
}

/** A fixed tangent or cotangent for each of `arrays`. */
export function directionsFor(program, arrays) {
  const draw = new Draw(rulesOf(program, {}), [], program.seed);
  return arrays.map(({ shape, dtype }) => draw.fresh(shape, dtype));
}

/** Those of `arrays` that have derivatives. */
export const inexact = (arrays) => arrays.filter(({ dtype }) => isInexact(dtype));

/** `f` as a function from the inexact ones of `args` to its inexact results. */
export function inexactPart(f, args) {
  return (...xs) => inexact(f(args.map((arg) => isInexact(arg.dtype) ? xs.shift() : arg)));
}

/**
 * The function that `program` describes, from a list of arrays to a list, with only the first `depth` transforms.
 * It returns each value that no step has used, and a few that one has.
 */
export function functionOf(program, { depth = Infinity, ...options } = {}) {
  const rules = rulesOf(program, options), inAxes = argumentsOf(program, rules).map(({ axis }) => axis);
  const plain = (args) => {
    const values = runSteps(rules, program.steps, args.map((array) => ({ array, bound: rules.least })).reverse());
    const draw = new Draw(rules, values, program.seed);
    return values.filter(({ isUsed }) => draw.chance(0.15) || !isUsed).map(({ array }) => array);
  };
  const transforms = {
    vmap: (f) => (args) => mapped(rules, f, inAxes, args),
    jvp: (f) => (args) => jvp(inexactPart(f, args), inexact(args), directionsFor(program, inexact(args))).flat(),
    grad: (f) => (args) => {
      const [results, pullback] = vjp(inexactPart(f, args), ...inexact(args));
      return [...pullback(directionsFor(program, results)), ...program.seed % 2 ? results : []];
    },
  };
  return program.transforms.slice(0, depth).reduce((f, name) => transforms[name](f), plain);
}

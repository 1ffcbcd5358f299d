/** The rules of the elementwise primitives: StableHLO's own operation where it has one, and otherwise our formula. */
import type { NDArray } from "../../../core/array.ts";
import { type DType, isComplex, isFloat, isHalf, kindOf } from "../../../core/dtype.ts";
import type { ElementwiseName, ParamsOf } from "../../../core/primitive_list.ts";
import { ceil, floor, max, min } from "../../../primitives/arithmetic.ts";
import { real } from "../../../primitives/complex.ts";
import { convertElementType } from "../../../primitives/convert.ts";
import { like } from "../../../primitives/elementwise.ts";
import { ge, lt, ne, select } from "../../../primitives/logic.ts";
import { withOwnExtremes } from "./extremes.ts";
import { formula, iteration } from "./formulas.ts";
import { op, type Rule, type Rules, stretched } from "./writer.ts";

/** The dtypes that an operation is used for. */
type Domain = (dtype: DType) => boolean;

const always: Domain = () => true;
const reals: Domain = (dtype) => !isComplex(dtype);
const signed: Domain = (dtype) => isFloat(dtype) || kindOf(dtype) === "signed";

/** The entry for `name`: `operation` for operands of one dtype in `domain`. */
function native<Name extends ElementwiseName>(
  name: Name,
  operation: string = name,
  domain: Domain = reals,
  attributes: string = "",
): Record<Name, Rule<null>> {
  const rule: Rule<null> = (args, params, results) => {
    if (!args.every(({ dtype }) => dtype === args[0].dtype && domain(dtype))) {
      return formula(name)(args, params, results);
    }
    return [op(operation, args.map((x) => stretched(x, results[0].shape)), results[0], attributes)];
  };
  return { [name]: rule } as Record<Name, Rule<null>>;
}

function comparison<Name extends "eq" | "ne" | "lt" | "le" | "gt" | "ge">(name: Name): Record<Name, Rule<null>> {
  const direction = `comparison_direction = #stablehlo<comparison_direction ${name.toUpperCase()}>`;
  const compare = native(name, "compare", reals, direction)[name];
  return each(
    (): Rule<null> => ([a, b], ...rest) => compare([withOwnExtremes(a, b), withOwnExtremes(b, a)], ...rest),
    [name],
  );
}

function each<Name extends ElementwiseName, R>(ruleFor: (name: Name) => R, names: readonly Name[]): Record<Name, R> {
  return Object.fromEntries(names.map((name) => [name, ruleFor(name)])) as Record<Name, R>;
}

const quotients = new WeakSet<NDArray>();

/** XLA turns `(a / b) / c` into `a / (b c)`, which may overflow. A select that changes nothing hides the first quotient. */
const divide: Rule<null> = (args, _, [result]) => {
  const operands = args.map((x) => quotients.has(x) ? select(ne(x, x), like(x, NaN), x) : x);
  const quotient = op("divide", operands.map((x) => stretched(x, result.shape)), result);
  if (isFloat(result.dtype)) quotients.add(quotient);
  return [quotient];
};

const selectN: Rule<null> = ([which, ...cases], _, [result]) => {
  const choose = (earlier: NDArray, value: NDArray, i: number): NDArray => {
    const condition = which.dtype === "bool" ? which : ge(which, like(which, i));
    return op("select", [condition, value, earlier].map((x) => stretched(x, result.shape)), result);
  };
  return [stretched(cases.reduce(choose), result.shape)];
};

const convert: Rule<ParamsOf<"convertElementType">> = ([x], { dtype }, [result]) => {
  if (dtype === "bool") return [ne(x, like(x, 0))];
  if (isComplex(x.dtype) && !isComplex(dtype)) return [convertElementType(real(x), dtype)];
  return [op("convert", [x], result)];
};

/** The rules of the elementwise primitives. */
export const ELEMENTWISE_RULES: Rules<ElementwiseName> = {
  ...native("add", "add", always),
  ...native("sub", "subtract", always),
  ...native("neg", "negate", always),
  ...native("mul", "multiply", always),
  div: divide,
  ...native("rem", "remainder"),
  ...native("max", "maximum"),
  ...native("min", "minimum"),
  ...native("abs", "abs", signed),
  ...native("sign", "sign", signed),
  ...native("floor"),
  ...native("ceil"),
  ...native("round", "round_nearest_afz"),
  ...native("roundToEven", "round_nearest_even"),
  ...native("pow", "power", isFloat),
  ...comparison("eq"),
  ...comparison("ne"),
  ...comparison("lt"),
  ...comparison("le"),
  ...comparison("gt"),
  ...comparison("ge"),
  ...native("isFinite", "is_finite"),
  ...native("bitwiseAnd", "and"),
  ...native("bitwiseOr", "or"),
  ...native("bitwiseXor", "xor"),
  ...native("bitwiseNot", "not"),
  ...native("shiftLeft", "shift_left"),
  ...native("shiftRightLogical", "shift_right_logical"),
  ...native("shiftRightArithmetic", "shift_right_arithmetic"),
  ...native("clz", "count_leading_zeros"),
  ...native("populationCount", "popcnt"),
  ...native("complex", "complex", (dtype) => !isHalf(dtype)),
  ...native("real", "real", always),
  ...native("imag", "imag", always),
  ...native("sqrt"),
  ...native("rsqrt"),
  ...native("exp", "exponential"),
  ...native("expm1", "exponential_minus_one"),
  ...native("log"),
  ...native("log1p", "log_plus_one"),
  ...native("sin", "sine"),
  ...native("cos", "cosine"),
  ...native("tanh"),
  ...native("atan2"),
  ...each(formula, ["conj", "integerPow", "mulhi", "threefry", "nextafter", "binaryExponent", "ldexp"]),
  ...each(formula, ["cbrt", "hypot", "exp2", "logistic", "logaddexp", "logaddexp2"]),
  ...each(formula, ["tan", "asin", "acos", "atan", "sinh", "cosh", "asinh", "acosh", "atanh"]),
  ...each(formula, ["erf", "erfc", "erfcx", "erfInv", "ndtri", "lgamma", "digamma", "logBeta", "polygammaOrder"]),
  ...each(formula, ["besselI0e", "besselI1e", "besselI0", "besselI1"]),
  ...each(iteration, ["zeta", "zetaSlope", "igamma", "igammac", "igammaGradA", "randomGammaGrad", "betainc"]),
  ...each(iteration, ["betaLogOdds", "betaLogOddsSlope", "betaLogOddsGradA", "betaQuantile"]),
  ...each(iteration, ["expn", "expi", "commonDivisor"]),
  selectN,
  convertElementType: convert,
  trunc: ([x]) => [select(lt(x, like(x, 0)), ceil(x), floor(x))],
  clamp(args, params, results) {
    const [low, x, high] = args;
    return isComplex(x.dtype) ? formula("clamp")(args, params, results) : [min(max(x, low), high)];
  },
  reducePrecision([x], { exponentBits, mantissaBits }) {
    const widths = `exponent_bits = ${exponentBits} : i32, mantissa_bits = ${mantissaBits} : i32`;
    const rounded = op("reduce_precision", [x], x.aval, widths);
    // With no bit left to mark it, XLA turns NaN into infinity.
    return [mantissaBits === 0 ? select(ne(x, x), x, rounded) : rounded];
  },
};

/**
 * The WGSL for expressions. Shader compilers assume that there is no NaN, infinity or negative zero, and regroup and
 * fuse float arithmetic. So tests for NaN look at bits, and values that invite a wrong rewrite are hidden: their bits
 * are added to `zero`, which is only known at run time. Unlike `|`, that also tells a value from its hidden copy
 * when it is hidden already.
 */
import type { Affine, Expr, Operation, ScalarType } from "../../../compiler/ir/expr.ts";

/** The WGSL name of `type`. */
export function typeName(type: ScalarType): string {
  const name = TYPE_NAMES[type];
  if (!name) throw new TypeError(`Cannot compute in ${type} on webgpu, which has no 64-bit types`);
  return name;
}

const TYPE_NAMES: Partial<Record<ScalarType, string>> = { bool: "bool", int32: "i32", uint32: "u32", float32: "f32" };

/** `value`, of `type`, as a u32. */
export function toBits(value: string, type: ScalarType): string {
  return type === "uint32" ? value : type === "bool" ? `u32(${value})` : `bitcast<u32>(${value})`;
}

/** The value of `type` that the u32 `bits` stands for. */
export function fromBits(bits: string, type: ScalarType): string {
  return type === "uint32" ? bits : type === "bool" ? `(${bits} != 0u)` : `bitcast<${typeName(type)}>(${bits})`;
}

const FLOAT = new Float32Array(1);
const FLOAT_BITS = new Uint32Array(FLOAT.buffer);

function floatBits(value: number): string {
  FLOAT[0] = value;
  return `0x${FLOAT_BITS[0].toString(16)}u`;
}

const hidden = (bits: string): string => `bitcast<f32>(${bits} + zero)`;

/** A constant of `type`. */
function literal(value: number, type: ScalarType): string {
  if (type === "bool") return String(value !== 0);
  if (type === "uint32") return `${value}u`;
  if (typeName(type) === "i32") return value < 0 ? `i32(${value})` : `${value}i`;
  // A compiler that knows of a zero turns `x * 0` and `0 / x` into 0, even through a select.
  const isPlain = Number.isFinite(value) && Math.abs(value) >= 2 ** -126;
  return isPlain
    ? `(${value.toExponential(8)}f)`.replace("3.40282347e+38", "0x1.fffffep+127")
    : hidden(floatBits(value));
}

const extreme = (name: "min" | "max", tie: string): string =>
  `fn ${name}_of(a: f32, b: f32) -> f32 {
  let x = bitcast<u32>(a); let y = bitcast<u32>(b);
  let ordered = select(bitcast<u32>(${name}(a, b)), x ${tie} y, a == b);
  return bitcast<f32>(select(ordered, 0x7fc00000u, max(x & 0x7fffffffu, y & 0x7fffffffu) > 0x7f800000u));
}`;

/** The functions that operations may call. */
const HELPERS = {
  is_number: "fn is_number(x: f32) -> bool { return (bitcast<u32>(x) & 0x7fffffffu) <= 0x7f800000u; }",
  min_of: extreme("min", "|"),
  max_of: extreme("max", "&"),
  to_i32: `fn to_i32(x: f32) -> i32 {
  let whole = select(i32(clamp(x, -2147483648.0, 2147483520.0)), 2147483647, x >= 2147483648.0);
  return select(0, whole, (bitcast<u32>(x) & 0x7fffffffu) <= 0x7f800000u);
}`,
  to_u32: `fn to_u32(x: f32) -> u32 {
  let whole = select(u32(clamp(x, 0.0, 4294967040.0)), 4294967295u, x >= 4294967296.0);
  return select(0u, whole, bitcast<u32>(x) <= 0x7f800000u);
}`,
  // GPUs divide and take roots to within 2.5 ulp. One Newton step makes exact cases, such as 49 / 49, exact.
  refine: `fn refine(rough: f32, step: f32) -> f32 {
  return select(rough, rough + step, (bitcast<u32>(step) & 0x7fffffffu) - 1u < 0x7f7fffffu);
}`,
  // They also multiply by a reciprocal, which would be flushed to zero for a huge divisor.
  divide: `fn divide(dividend: f32, divisor: f32, zero: u32) -> f32 {
  let scale = select(1.0, 0.125, abs(divisor) > 0x1p125f);
  let a = dividend * scale; let b = divisor * scale;
  let q = bitcast<f32>(bitcast<u32>(a / b) + zero);
  return refine(q, fma(-q, b, a) / b);
}`,
  root: `fn root(x: f32, zero: u32) -> f32 {
  let r = bitcast<f32>(bitcast<u32>(sqrt(x)) + zero);
  return refine(r, 0.5 * fma(-r, r, x) / r);
}`,
};

type Helper = keyof typeof HELPERS;
/** Prints a call of a helper, and sees that the shader declares it. */
type Call = (helper: Helper, ...args: string[]) => string;

const SYMBOLS = { add: "+", sub: "-", mul: "*", div: "/", and: "&", or: "|", xor: "^", eq: "==", lt: "<", le: "<=" };

const FAMILIES: Partial<Record<Expr["op"], string>> = { add: "sum", sub: "sum", mul: "product", div: "product" };
/** The operations that a compiler may fuse a product into, or carry it through on the way to a sum. */
const MAY_FUSE = new Set<Expr["op"]>(["add", "sub", "neg", "abs", "select"]);
const isConstant = (expr: Expr): boolean => expr.op === "constant";

function comparison(op: "eq" | "lt" | "le", args: readonly Expr[], [a, b]: readonly string[], call: Call): string {
  if (args[0].type !== "float32") return `${a} ${SYMBOLS[op]} ${b}`;
  if (args[0] === args[1]) return op === "lt" ? "zero != 0u" : call("is_number", a);
  const checks = [a, b].filter((_, i) => args[i].op !== "constant" || Number.isNaN(args[i].value));
  return `(${a} ${SYMBOLS[op]} ${b})${checks.map((x) => ` & ${call("is_number", x)}`).join("")}`;
}

/** The code for `expr`, given that of its operands. `dividesExactly` says that `/` and `sqrt` need no correction. */
function operationCode(
  { op, type, args }: Operation,
  operands: readonly string[],
  dividesExactly: boolean,
  call: Call,
): string {
  const [a, b, c] = operands;
  const isFloat = args[0].type === "float32";
  switch (op) {
    case "neg":
      return isFloat ? `bitcast<f32>(bitcast<u32>(${a}) ^ 0x80000000u)` : `${typeName(type)}(0) - ${a}`;
    case "sqrt":
      return dividesExactly ? `sqrt(${a})` : call("root", a, "zero");
    case "abs":
    case "floor":
    case "ceil":
    case "trunc":
    case "round":
    case "exp2":
      return `${op}(${a})`;
    case "not":
      return type === "bool" ? `!${a}` : `~${a}`;
    case "clz":
      return fromBits(`countLeadingZeros(${toBits(a, type)})`, type);
    case "popcount":
      return `countOneBits(${a})`;
    case "convert":
      return isFloat ? call(type === "int32" ? "to_i32" : "to_u32", a) : `${typeName(type)}(${a})`;
    // Hiding keeps a compiler from merging these with the arithmetic around them, or from cancelling one with the other.
    case "packFloat16":
      return `pack2x16float(vec2f(${hidden(`bitcast<u32>(${a})`)}, 0.0))`;
    case "unpackFloat16":
      return hidden(`bitcast<u32>(unpack2x16float(${a} + zero).x)`);
    case "bitcast":
      return fromBits(isConstant(args[0]) ? `(${toBits(a, args[0].type)} + zero)` : toBits(a, args[0].type), type);
    case "div":
      return isFloat && !dividesExactly ? call("divide", a, b, "zero") : `${a} / ${b}`;
    case "quotient":
      return `i32(u32(${a}) / u32(${b}))`;
    case "min":
    case "max":
      return isFloat ? call(`${op}_of`, a, b) : `${op}(${a}, ${b})`;
    case "fastMin":
    case "fastMax":
      return `${op === "fastMin" ? "min" : "max"}(${a}, ${b})`;
    case "shl":
    case "shr": {
      const count = args[1].op === "constant" ? `${Number(args[1].value) & 31}u` : `(u32(${b}) & 31u)`;
      return `${a} ${op === "shl" ? "<<" : ">>"} ${count}`;
    }
    case "eq":
    case "lt":
    case "le":
      return comparison(op, args, operands, call);
    case "ne":
      return `!(${comparison("eq", args, operands, call)})`;
    case "select":
    case "branch":
      return `select(${c}, ${b}, ${a})`;
    case "fma":
      return `fma(${a}, ${b}, ${c})`;
    case "add":
    case "sub":
    case "mul":
    case "and":
    case "or":
    case "xor":
      return `${a} ${op === "xor" && type === "bool" ? "!=" : SYMBOLS[op]} ${b}`;
    default:
      throw new TypeError(`WGSL was asked for ${op}, which its target does not list as native`);
  }
}

/** Prints the expressions of one shader. */
export class ExprPrinter {
  readonly #names = new Map<Expr, string>();
  /** What each register that never changes was set to. A shader compiler sees through those. */
  readonly #definitions = new Map<Expr, Expr>();
  readonly #helpers = new Set<Helper>();

  /** `dividesExactly` says that `/` and `sqrt` need no correction. */
  constructor(readonly dividesExactly: boolean) {}

  readonly #call: Call = (helper, ...args) => {
    if (helper === "divide" || helper === "root") this.#helpers.add("refine");
    this.#helpers.add(helper);
    return `${helper}(${args.join(", ")})`;
  };

  /** The declarations of the functions that the expressions so far call. */
  helperFunctions(): string[] {
    return [...this.#helpers].map((helper) => HELPERS[helper]);
  }

  /** Makes `register` print as `name`. If it never changes, `definition` may say what it is. */
  name(register: Expr, name: string, definition?: Expr): void {
    this.#names.set(register, name);
    if (definition) this.#definitions.set(register, definition);
  }

  /** The code for `expr`, where nothing is next to it. */
  bare(expr: Expr): string {
    switch (expr.op) {
      case "constant":
        return literal(Number(expr.value), expr.type);
      case "index":
        return this.affine(expr.affine);
      case "variable":
      case "axis":
      case "load":
      case "reduce": {
        const name = this.#names.get(expr);
        if (name === undefined) {
          throw new TypeError(`A launch uses a value of the kind ${expr.op} that it never defines`);
        }
        return name;
      }
      default: {
        const operands = expr.args.map((arg, i) => this.#mustHide(expr, i) ? this.#hidden(arg) : this.operand(arg));
        return operationCode(expr, operands, this.dividesExactly, this.#call);
      }
    }
  }

  /** The code for `expr`, in parentheses if it may need them. */
  operand(expr: Expr): string {
    return expr.op === "constant" || expr.op === "variable" || expr.op === "fma"
      ? this.bare(expr)
      : `(${this.bare(expr)})`;
  }

  /** The code for `expr` on its way to a variable or to memory, from where a compiler might carry it to a sum. */
  rounded(expr: Expr): string {
    return this.#isProduct(expr) ? this.#hidden(expr) : this.bare(expr);
  }

  affine({ constant, terms }: Affine): string {
    const int32 = (value: number): string => literal(value | 0, "int32");
    const parts = terms.map(([value, factor]) => this.operand(value) + (factor === 1 ? "" : ` * ${int32(factor)}`));
    if (constant !== 0 || parts.length === 0) parts.push(int32(constant));
    return parts.join(" + ");
  }

  #hidden(expr: Expr): string {
    return hidden(`bitcast<u32>(${this.bare(expr)})`);
  }

  /** What `expr` was defined as, if it is a register that never changes, and otherwise `expr`. */
  definitionOf(expr: Expr): Expr {
    return this.#definitions.get(expr) ?? expr;
  }

  #isProduct(expr: Expr): boolean {
    return expr.type === "float32" && this.definitionOf(expr).op === "mul";
  }

  /**
   * Whether operand `i` is a product that might be fused, or one through which the algebra of real numbers would
   * simplify the operation, as in `x / 3` or `(x + c) - c`.
   */
  #mustHide({ op, type, args }: Operation, i: number): boolean {
    if (type !== "float32") return false;
    if (MAY_FUSE.has(op) && this.#isProduct(args[i])) return true;
    if (!(op in FAMILIES)) return false;
    const other = args[1 - i];
    const arg = this.definitionOf(args[i]);
    if (arg.op === "constant") return op === "div" && i === 1 && Math.log2(Number(arg.value)) % 1 !== 0;
    if (args[i] === other) return i === 1 && (op === "sub" || op === "div");
    if (arg.op === "neg") return op === "add" && arg.args[0] === other;
    if (FAMILIES[arg.op] !== FAMILIES[op]) return false;
    return isConstant(other) ? arg.args.some(isConstant) : op !== "mul" && arg.args.includes(other);
  }
}

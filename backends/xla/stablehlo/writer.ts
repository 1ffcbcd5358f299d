/** The trace under which every primitive becomes StableHLO text, and the means by which rules write it. */
import type { NDArray } from "../../../core/array.ts";
import { Aval } from "../../../core/aval.ts";
import type { ConcreteArray } from "../../../core/concrete.ts";
import type { DType } from "../../../core/dtype.ts";
import type { Jaxpr } from "../../../core/jaxpr.ts";
import type { CompositeName, ParamsOf, PrimitiveName } from "../../../core/primitive_list.ts";
import { range, sameShape, type Shape } from "../../../core/shape.ts";
import { currentTrace, Trace, Tracer } from "../../../core/trace.ts";

/** The results, of the types `results`, of a primitive with the parameters `P`. A rule may bind other primitives. */
export type Rule<P> = (args: readonly NDArray[], params: P, results: readonly Aval[]) => readonly NDArray[];

/**
 * An entry for each of `Names`: a rule; for a composite, `"decompose"`; or, for one that calls JavaScript, its name
 * for users as `{ onHost }`. The device runs those between modules, and the export refuses them.
 */
export type Rules<Names extends PrimitiveName> = {
  readonly [Name in Names]:
    | Rule<ParamsOf<Name>>
    | { readonly onHost: string }
    | (Name extends CompositeName ? "decompose" : never);
};

/** The entries for one family of primitives. */
export type SomeRules = Partial<Rules<PrimitiveName>>;

const ELEMENT_TYPES: Readonly<Record<DType, string>> = {
  bool: "i1",
  int8: "i8",
  uint8: "ui8",
  int16: "i16",
  uint16: "ui16",
  int32: "i32",
  uint32: "ui32",
  int64: "i64",
  uint64: "ui64",
  float16: "f16",
  bfloat16: "bf16",
  float32: "f32",
  float64: "f64",
  complex64: "complex<f32>",
  complex128: "complex<f64>",
};

/** `aval` as an MLIR type. */
export function typeOf({ shape, dtype }: Aval): string {
  return `tensor<${[...shape, ELEMENT_TYPES[dtype]].join("x")}>`;
}

/** `values` as an attribute. */
export function integers(values: readonly number[]): string {
  return values.length === 0 ? "array<i64>" : `array<i64: ${values.join(", ")}>`;
}

/** The amounts before and after each axis, as an attribute. */
export function pairs(values: readonly (readonly number[])[]): string {
  return `dense<${values.length === 0 ? "" : JSON.stringify(values)}> : tensor<${values.length}x2xi64>`;
}

const HEX = range(256).map((byte) => byte.toString(16).padStart(2, "0"));
const HEX_CHUNK = 2 ** 16;
/** Each takes two characters, and a string holds at most 2^29. */
const MAX_CONSTANT_BYTES = 200_000_000;

function hexOf(bytes: Uint8Array): string {
  return range(Math.ceil(bytes.length / HEX_CHUNK))
    .map((i) => Array.from(bytes.subarray(i * HEX_CHUNK, (i + 1) * HEX_CHUNK), (byte) => HEX[byte]).join("")).join("");
}

/** An array that a line of the module defines. */
class Value extends Tracer {
  /** Whether it depends on no argument. */
  isConstant = false;

  constructor(owner: Trace, aval: Aval, readonly number: number) {
    super(owner, aval);
  }

  get name(): string {
    return `%${this.number}`;
  }
}

/** Whether `x` depends on no argument. */
export function isConstant(x: NDArray): boolean {
  return !(x instanceof Value) || x.isConstant;
}

/** The one of `arrays` that was defined last, of those that depend on an argument. */
export function latest(arrays: readonly NDArray[]): NDArray | undefined {
  return (arrays.filter((x) => !isConstant(x)) as Value[]).sort((a, b) => a.number - b.number).at(-1);
}

/** Writes the body of one function. */
export abstract class Writer extends Trace {
  /** The int32 number of the first check that has failed, or 0; `null` if the module makes no checks. */
  fault: NDArray | null = null;
  /** The message of each check. Number 1 has the first. */
  readonly messages: string[] = [];
  #lines: string[] = [];
  #indent = "    ";
  #nextName = 0;
  #constantBytes = 0;

  /** @param deviceCount How many devices the function is divided among. */
  constructor(readonly deviceCount: number) {
    super("the StableHLO export");
  }

  /** The results of a sub-program, which is written in place. */
  abstract inline(jaxpr: Jaxpr, args: readonly NDArray[]): NDArray[];

  /** The lines so far. */
  get text(): string {
    return this.#lines.join("\n");
  }

  /** A new argument of a function or a region. */
  argument(aval: Aval): NDArray {
    return new Value(this, aval, this.#nextName++);
  }

  /** The name of `x` in the text. An array that holds values becomes a constant. */
  nameOf(x: NDArray): string {
    return (x instanceof Value ? x : this.constant(x.aval, (x as ConcreteArray).bytesSync()) as Value).name;
  }

  /** The array of the type `aval` with these `bytes`. */
  constant(aval: Aval, bytes: Uint8Array): NDArray {
    const { shape, dtype, size } = aval;
    if ((this.#constantBytes += bytes.length) > MAX_CONSTANT_BYTES) {
      throw new RangeError(
        `Cannot export a function that closes over more than ${MAX_CONSTANT_BYTES} bytes of arrays, such as ${aval}, ` +
          `which would be written into its text; pass them as arguments`,
      );
    }
    // How MLIR packs bools in hexadecimal has changed between versions.
    if (dtype === "bool" && size > 1) return op("convert", [this.constant(new Aval(shape, "uint8"), bytes)], aval);
    const value = size === 0 ? "" : dtype === "bool" ? String(bytes[0] !== 0) : `"0x${hexOf(bytes)}"`;
    return op("constant", [], aval, `value = dense<${value}> : ${typeOf(aval)}`);
  }

  /** Adds a line, whose text `line` gives from the names of `operands`, and gives the arrays that it defines. */
  write(operands: readonly NDArray[], results: readonly Aval[], line: (names: string[]) => string): NDArray[] {
    const text = line(operands.map((x) => this.nameOf(x)));
    const values = results.map((aval) => this.argument(aval) as Value);
    for (const value of values) value.isConstant = operands.every(isConstant);
    const targets = values.length > 0 ? `${values.map(({ name }) => name).join(", ")} = ` : "";
    this.#lines.push(`${this.#indent}${targets}${text}`);
    return values;
  }

  /** The text of a region that takes arrays of the types `avals`, and returns what `body` gives. */
  region(avals: readonly Aval[], body: (args: NDArray[]) => readonly NDArray[]): string {
    const [lines, indent] = [this.#lines, this.#indent];
    const args = avals.map((aval) => this.argument(aval));
    const header = args.map((x) => `${this.nameOf(x)}: ${typeOf(x.aval)}`).join(", ");
    this.#lines = [`${indent}^bb0(${header}):`];
    this.#indent += "  ";
    emit("return", body(args), []);
    const text = `{\n${this.text}\n${indent}}`;
    [this.#lines, this.#indent] = [lines, indent];
    return text;
  }
}

/** The writer of the module in progress. */
export function writer(): Writer {
  return currentTrace() as Writer;
}

/** Writes the operation `name` in MLIR's generic form, which changes least between versions. */
export function emit(
  name: string,
  operands: readonly NDArray[],
  results: readonly Aval[],
  attributes: string = "",
  regions: readonly string[] = [],
): NDArray[] {
  const signature = `(${operands.map((x) => typeOf(x.aval)).join(", ")}) -> (${results.map(typeOf).join(", ")})`;
  const rest = `${regions.length > 0 ? ` (${regions.join(", ")})` : ""}${attributes && ` {${attributes}}`}`;
  return writer().write(operands, results, (names) => `"stablehlo.${name}"(${names.join(", ")})${rest} : ${signature}`);
}

/** Like {@linkcode emit}, for one result. */
export function op(name: string, operands: readonly NDArray[], result: Aval, attributes?: string): NDArray {
  return emit(name, operands, [result], attributes)[0];
}

/** The region that joins two scalars of each of `dtypes`, as `join` does. */
export function joining(
  dtypes: readonly DType[],
  join: (left: NDArray[], right: NDArray[]) => readonly NDArray[],
): string {
  const avals = dtypes.map((dtype) => new Aval([], dtype));
  return writer().region([...avals, ...avals], (xs) => join(xs.slice(0, avals.length), xs.slice(avals.length)));
}

/** An elementwise operand, repeated to fill `shape`. */
export function stretched(x: NDArray, shape: Shape): NDArray {
  if (sameShape(x.shape, shape)) return x;
  return op("broadcast_in_dim", [x], new Aval(shape, x.dtype), `broadcast_dimensions = ${integers(range(x.ndim))}`);
}

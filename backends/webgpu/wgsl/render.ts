/** Prints a launch as a compute shader. */
import { scaled } from "../../../compiler/ir/affine.ts";
import type { Affine, Expr } from "../../../compiler/ir/expr.ts";
import { itemSize } from "../../../core/dtype.ts";
import { range } from "../../../core/shape.ts";
import {
  type Body,
  inRows,
  type Instruction,
  type Launch,
  type Memory,
  type Place,
  type Register,
} from "../../gpu/ir.ts";
import type { WebGpuCapabilities } from "../adapter.ts";
import { type Access, WordArray } from "./memory.ts";
import { ExprPrinter, fromBits, toBits, typeName } from "./operations.ts";

/** The text of a shader, and what it is bound to. */
export interface Shader {
  /** What it does, for people. */
  readonly name: string;
  readonly code: string;
  /** For each binding, which of the launch's slots it shows. One that is repeated is bound in consecutive windows. */
  readonly operands: readonly number[];
  /** How each is bound. */
  readonly bindings: readonly GPUBufferBindingType[];
  /** The contents of the uniform buffer at `SIZES_BINDING`, unless there are none. */
  readonly sizes: readonly number[];
}

/** The binding of a shader's parameters, which is past those of all slots. */
export const SIZES_BINDING = 63;

/**
 * The widest vector of Mesa's software adapter. In a smaller workgroup the spare lanes run too, read 0 from memory, and
 * so may spin in a loop until the adapter's limit on turns ends every loop. Real threads that return at once do not.
 */
const MESA_LANES = 16;

/** How many bits an element of `place` has. Several narrow ones share a word. */
function bitsAt({ element }: Pick<Place, "element">): number {
  return 8 * itemSize(element);
}

/** The element of `bits` that starts at bit `shift` of `word`, as the type of `target`. */
function unpacked(target: Register, bits: number, word: string, shift: string): string {
  if (target.type === "int32") return `bitcast<i32>(${word} << (${32 - bits}u - ${shift})) >> ${32 - bits}u`;
  return fromBits(`((${word} >> ${shift}) & ${2 ** bits - 1}u)`, target.type);
}

/** Prints the statements of `main`, which sees `zero`. */
class BodyPrinter {
  readonly lines: string[] = [];
  hasBarrier = false;
  hasShuffle = false;
  #indent = "";
  #names = 0;

  constructor(
    readonly exprs: ExprPrinter,
    readonly arrays: ReadonlyMap<Memory, WordArray>,
    readonly storesFloat16: boolean,
  ) {}

  #line(code: string): void {
    this.lines.push(this.#indent + code);
  }

  body(body: Body): void {
    const indent = this.#indent;
    this.#indent += "  ";
    for (const instruction of body) this.#instruction(instruction);
    this.#indent = indent;
  }

  #block(head: string, body: Body): void {
    this.#line(`${head} {`);
    this.body(body);
    this.#line("}");
  }

  /** Gives `code` a name, which `target` then prints as. */
  #let(code: string, target?: Register, definition?: Expr): string {
    const name = `v${this.#names++}`;
    this.#line(`let ${name} = ${code};`);
    if (target) this.exprs.name(target, name, definition);
    return name;
  }

  #variable(target: Register): string {
    const name = `v${this.#names++}`;
    this.exprs.name(target, name);
    return name;
  }

  #bits(value: Expr): string {
    return toBits(`(${this.exprs.rounded(value)})`, value.type);
  }

  /** A call of `access` on the word at `place`. */
  #call(access: Access, place: Place, ...values: Expr[]): string {
    const args = values.map((value) => this.#bits(value));
    return this.arrays.get(place.memory)!.call(access, this.exprs.affine(place.address), ...args);
  }

  /** A quarter of `address`, which is a multiple of 4. Dividing it here lets the driver see its range. */
  #quarter(address: Affine): string {
    const divides = address.constant % 4 === 0 && address.terms.every(([, factor]) => factor % 4 === 0);
    return divides ? this.exprs.affine(scaled(address, 1 / 4)) : `(${this.exprs.affine(address)}) >> 2u`;
  }

  /**
   * The arguments that name the vector at `place`. Every index that is not constant is clamped, with instructions of its
   * own. Given apart from its row, one index serves a whole column.
   */
  #vectorAt({ memory: { pitch }, address }: Place): string[] {
    if (!pitch) return [this.#quarter(address)];
    const [row, inRow] = inRows(address, 4 * pitch);
    return [this.exprs.affine(row), this.#quarter(inRow)];
  }

  /** The word that holds the narrow element at `place`, and the element's first bit there. */
  #narrowPlace(place: Place): [word: string, shift: string] {
    const bits = bitsAt(place);
    const address = this.#let(this.exprs.affine(place.address));
    return [`${address} >> ${Math.log2(32 / bits)}u`, this.#let(`u32(${address} & ${32 / bits - 1}) * ${bits}u`)];
  }

  #load({ targets, place, isContested }: Instruction & { kind: "load" }): void {
    const array = this.arrays.get(place.memory)!;
    const bits = bitsAt(place);
    const [target] = targets;
    if (targets.length === 1 && bits === 32) {
      this.#let(fromBits(this.#call(isContested ? "get_contested" : "get", place), target.type), target);
    } else if (targets.length === 1) {
      const [word, shift] = this.#narrowPlace(place);
      this.#let(unpacked(target, bits, array.call("get", word), shift), target);
    } else if (bits === 32) {
      const vector = this.#let(
        `bitcast<vec4<${typeName(target.type)}>>(${array.call("get4", ...this.#vectorAt(place))})`,
      );
      targets.forEach((target, i) => this.#let(`${vector}.${"xyzw"[i]}`, target));
    } else {
      const first = this.#let(`(${this.#quarter(place.address)}) * ${bits / 8}`);
      const words = range(bits / 8).map((i) => this.#let(array.call("get", `${first} + ${i}`)));
      targets.forEach((target, i) =>
        this.#let(unpacked(target, bits, words[i * bits >> 5], `${i * bits & 31}u`), target)
      );
    }
  }

  /** Whether `value` may be stored as an `f16`. That may change the bits of a NaN, so copied bits may not. */
  #isFloat16Result({ memory }: Place, value: Expr): boolean {
    return this.storesFloat16 && memory.space === "global" && this.exprs.definitionOf(value).op === "packFloat16";
  }

  #store({ place, values, isContested }: Instruction & { kind: "store" }): void {
    const array = this.arrays.get(place.memory)!;
    const bits = bitsAt(place);
    const mask = `${2 ** bits - 1}u`;
    const parts = values.map((value) => this.#bits(value));
    if (values.length === 1 && bits === 32) {
      this.#line(`${array.call("put", this.exprs.affine(place.address), parts[0])};`);
    } else if (values.length === 1 && bits === 16 && !isContested && this.#isFloat16Result(place, values[0])) {
      this.#line(`${this.#call("put_half", place, values[0])};`);
    } else if (values.length === 1) {
      const [word, shift] = this.#narrowPlace(place);
      const access = isContested ? "put_contested_bits" : "put_bits";
      this.#line(`${array.call(access, word, `${mask} << ${shift}`, `${parts[0]} << ${shift}`)};`);
    } else if (bits === 32) {
      this.#line(`${array.call("put4", ...this.#vectorAt(place), `vec4u(${parts.join(", ")})`)};`);
    } else {
      const first = this.#let(`(${this.#quarter(place.address)}) * ${bits / 8}`);
      const inWord = 32 / bits;
      for (const i of range(bits / 8)) {
        const fields = range(inWord).map((j) => `((${parts[i * inWord + j]} & ${mask}) << ${j * bits}u)`);
        this.#line(`${array.call("put", `${first} + ${i}`, fields.join(" | "))};`);
      }
    }
  }

  #instruction(instruction: Instruction): void {
    const { exprs } = this;
    switch (instruction.kind) {
      case "let":
        return void this.#let(exprs.bare(instruction.value), instruction.target, instruction.value);
      case "var":
        return this.#line(`var ${this.#variable(instruction.target)} = ${exprs.rounded(instruction.value)};`);
      case "assign":
        return this.#line(`${exprs.bare(instruction.target)} = ${exprs.rounded(instruction.value)};`);
      case "load":
        return this.#load(instruction);
      case "store":
        return this.#store(instruction);
      case "shuffle": {
        const { target, value, mask } = instruction;
        this.hasShuffle = true;
        return void this.#let(fromBits(`subgroupShuffleXor(${this.#bits(value)}, ${mask}u)`, target.type), target);
      }
      case "broadcast": {
        const { target, place } = instruction;
        const word = `${this.arrays.get(place.memory)!.name}[${exprs.affine(place.address)}]`;
        this.hasBarrier = true;
        return void this.#let(fromBits(`workgroupUniformLoad(&${word})`, target.type), target);
      }
      case "atomic": {
        const { combiner, place, value } = instruction;
        if (combiner !== "mul") return this.#line(`${this.#call(combiner, place, value)};`);
        break;
      }
      case "exchange":
        return void this.#let(this.#call("exchange", instruction.place, instruction.value), instruction.target);
      case "compareExchange": {
        const { target, isExchanged, place, expected, value } = instruction;
        const result = this.#let(this.#call("compare_exchange", place, expected, value));
        this.#let(`${result}.x`, target);
        return void this.#let(`${result}.y != 0u`, isExchanged);
      }
      case "capacity": {
        const { target, view } = instruction;
        return void this.#let(`${this.arrays.get(view.memory)!.length()} * ${32 / bitsAt(view)}u`, target);
      }
      case "barrier":
        this.hasBarrier = true;
        return this.#line(`${instruction.includesGlobal ? "storageBarrier(); " : ""}workgroupBarrier();`);
      case "if":
        this.#block(`if (${exprs.bare(instruction.condition)})`, instruction.body);
        return instruction.otherwise.length > 0 ? this.#block("else", instruction.otherwise) : undefined;
      case "for": {
        const { counter, start, end, step, isRolled, body } = instruction;
        const i = this.#variable(counter);
        const limit = exprs.operand(end) + (isRolled ? " + i32(zero)" : "");
        return this.#block(`for (var ${i} = ${exprs.bare(start)}; ${i} < ${limit}; ${i} += ${step})`, body);
      }
      case "loop":
        return this.#block("loop", instruction.body);
      case "break":
      case "return":
        return this.#line(`${instruction.kind};`);
    }
    throw new TypeError(`A launch has a ${instruction.kind} instruction that webgpu's capabilities do not offer`);
  }
}

/** The shader for `launch`. If it `isSliced`, the last of its sizes is the number of a dispatch's first workgroup. */
export function render(launch: Launch, capabilities: WebGpuCapabilities, isSliced: boolean): Shader {
  const { name, threads, parameters } = launch;
  const { maxBindings, bindingBytes } = capabilities;
  const sizes = [...parameters.map(([, value]) => value), ...isSliced ? [0] : []];
  const sizeAt = (i: number): string => `sizes[${i >> 2}][${i & 3}]`;
  const exprs = new ExprPrinter(capabilities.isSoftware);
  exprs.name(launch.thread, "thread");
  exprs.name(launch.group, "group");
  parameters.forEach(([register], i) => exprs.name(register, sizeAt(i)));
  const arrays = new Map(launch.memories.map((memory, i) => [memory, new WordArray(memory, `m${i}`, bindingBytes)]));
  const printer = new BodyPrinter(exprs, arrays, capabilities.storesFloat16);
  printer.body(launch.body);

  const operands: number[] = [];
  const bindings: GPUBufferBindingType[] = [];
  const declarations: string[] = [];
  for (const [memory, array] of arrays) {
    declarations.push(...array.declarations(operands.length));
    if (!("slot" in memory)) continue;
    const operand = (operands.at(-1) ?? -1) + 1;
    operands.push(...array.windows.map(() => operand));
    bindings.push(...array.windows.map(() => array.bindingType));
  }
  if (bindings.filter((type) => type !== "uniform").length > maxBindings) {
    throw new RangeError(
      `One step uses too many arrays above ${bindingBytes} bytes for this webgpu device; ` +
        "work on them in smaller pieces",
    );
  }
  if (sizes.length > 0) {
    declarations.push(
      `@group(0) @binding(${SIZES_BINDING}) var<uniform> sizes: array<vec4i, ${sizes.length + 3 >> 2}>;`,
    );
  }

  const isPadded = capabilities.cutsLoopsShort && threads < MESA_LANES && !printer.hasBarrier && !printer.hasShuffle;
  const code = [
    ...[...arrays.values()].some(({ isHalf }) => isHalf) ? ["enable f16;"] : [],
    ...exprs.helperFunctions(),
    ...declarations,
    `@compute @workgroup_size(${isPadded ? MESA_LANES : threads})`,
    "fn main(@builtin(local_invocation_index) local: u32, @builtin(workgroup_id) id: vec3u,",
    "        @builtin(num_workgroups) grid: vec3u) {",
    ...isPadded ? [`  if (local >= ${threads}u) { return; }`] : [],
    // The mask tells the compiler a range, with which some remove bounds checks on shared memory.
    `  let thread = i32(local & ${threads - 1}u);`,
    `  let group = i32(id.y * grid.x + id.x)${isSliced ? ` + ${sizeAt(sizes.length - 1)}` : ""};`,
    "  let zero = id.z;",
    ...printer.lines,
    "}",
  ].join("\n");
  return { name, code: (printer.hasShuffle ? capabilities.shufflePreamble : "") + code, operands, bindings, sizes };
}

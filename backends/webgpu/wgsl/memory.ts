/**
 * How a shader reaches memory. WGSL has no narrow types, no second view of a buffer and no large bindings, so each
 * memory is an array of words behind small functions. Those are declared last, when it is known whether the array must
 * be atomic, or can be one of vectors.
 */
import type { Combiner } from "../../../compiler/ir/expr.ts";
import { range } from "../../../core/shape.ts";
import type { Memory } from "../../gpu/ir.ts";

/** How the bodies of functions reach words. `$` stands for the array, or for the window of it that holds word `i`. */
interface Words {
  readonly isVector: boolean;
  /** Whether the array is one of `f16`. */
  readonly isHalf?: boolean;
  get(index: string): string;
  put(index: string, value: string): string;
}

/**
 * A function of one memory. Its first parameter is `i`: the number of a word, or of four if it `takesVectors`. In memory
 * with a pitch, a row comes before that.
 */
interface Accessor {
  /** What follows that parameter in its head. */
  readonly signature: string;
  readonly writes?: true;
  readonly isAtomic?: true;
  readonly takesVectors?: true;
  body(words: Words): string;
}

const FOUR = range(4);

function atomic(name: string): Accessor {
  return { signature: ", x: u32)", writes: true, isAtomic: true, body: () => `atomic${name}(&$[i], x);` };
}

const ATOMICS = {
  add: atomic("Add"),
  and: atomic("And"),
  or: atomic("Or"),
  xor: atomic("Xor"),
  min: atomic("Min"),
  max: atomic("Max"),
} satisfies Partial<Record<Combiner, Accessor>>;

const ACCESSORS = {
  get: { signature: ") -> u32", body: ({ get }) => `return ${get("i")};` },
  get_contested: { signature: ") -> u32", isAtomic: true, body: ({ get }) => `return ${get("i")};` },
  get4: {
    signature: ") -> vec4u",
    takesVectors: true,
    body: ({ isVector, get }) => isVector ? "return $[i];" : `return vec4u(${FOUR.map((j) => get(`4 * i + ${j}`))});`,
  },
  put: { signature: ", x: u32)", writes: true, body: ({ put }) => put("i", "x") },
  put4: {
    signature: ", x: vec4u)",
    writes: true,
    takesVectors: true,
    body: ({ isVector, put }) => isVector ? "$[i] = x;" : FOUR.map((j) => put(`4 * i + ${j}`, `x[${j}]`)).join(" "),
  },
  // Sets the bits under a mask, while other threads may set the rest of the word.
  put_bits: {
    signature: ", mask: u32, x: u32)",
    writes: true,
    isAtomic: true,
    body: () => "atomicXor(&$[i], (atomicLoad(&$[i]) ^ x) & mask);",
  },
  // The same for the float16 whose bits are `x`. Here `i` counts those, and not words.
  put_half: {
    signature: ", x: u32)",
    writes: true,
    isAtomic: true,
    body: ({ isHalf }) =>
      isHalf ? "$[i] = f16(unpack2x16float(x).x);" : `let shift = u32(i & 1) * 16u;
  atomicXor(&$[i >> 1u], (atomicLoad(&$[i >> 1u]) ^ (x << shift)) & (0xffffu << shift));`,
  },
  // Like `put_bits`, where they may also set those very bits. It gives up once another thread has.
  put_contested_bits: {
    signature: ", mask: u32, x: u32)",
    writes: true,
    isAtomic: true,
    body: () =>
      `let first = atomicLoad(&$[i]);
  var seen = first;
  loop {
    let result = atomicCompareExchangeWeak(&$[i], seen, seen ^ ((seen ^ x) & mask));
    seen = result.old_value;
    if (result.exchanged || ((seen ^ first) & mask) != 0u) { break; }
  }`,
  },
  exchange: {
    signature: ", x: u32) -> u32",
    writes: true,
    isAtomic: true,
    body: () => "return atomicExchange(&$[i], x);",
  },
  compare_exchange: {
    signature: ", expected: u32, x: u32) -> vec2u",
    writes: true,
    isAtomic: true,
    body: () =>
      `let result = atomicCompareExchangeWeak(&$[i], expected, x);
  return vec2u(result.old_value, u32(result.exchanged));`,
  },
  ...ATOMICS,
} satisfies Record<string, Accessor>;

/** The name of one of a memory's functions. */
export type Access = keyof typeof ACCESSORS;

const ADDRESS_SPACES = { uniform: "uniform", shared: "workgroup", private: "private" } as const;

/** One memory of a shader. */
export class WordArray {
  /** The arrays that hold the words: one, or one for each binding where a slot takes several. */
  readonly windows: readonly string[];
  readonly #accesses = new Set<Access>();
  #isMeasured = false;

  constructor(readonly memory: Memory, readonly name: string, readonly bindingBytes: number) {
    const count = memory.space === "global" ? Math.ceil(memory.bytes / bindingBytes) : 1;
    this.windows = count > 1 ? range(count).map((window) => `${name}_${window}`) : [name];
  }

  /** A call of the function `access`. */
  call(access: Access, ...args: string[]): string {
    this.#accesses.add(access);
    return `${access}_${this.name}(${args.join(", ")})`;
  }

  /** The number of words that are bound, as a u32. */
  length(): string {
    this.#isMeasured = true;
    return `length_${this.name}()`;
  }

  #anyAccessor(property: "writes" | "isAtomic" | "takesVectors"): boolean {
    return [...this.#accesses].some((access) => property in ACCESSORS[access]);
  }

  /** How each window is bound, if the memory is a slot. */
  get bindingType(): GPUBufferBindingType {
    return this.memory.space === "uniform" ? "uniform" : this.#anyAccessor("writes") ? "storage" : "read-only-storage";
  }

  /** Whether it is an array of `f16`. Deno cannot cast those to bits, so that suits only one that is just written. */
  get isHalf(): boolean {
    return this.#accesses.size === 1 && this.#accesses.has("put_half") && !this.#isMeasured;
  }

  #words(): Words & { element: string } {
    if (this.#anyAccessor("isAtomic")) {
      const { isHalf } = this;
      const put = (i: string, x: string): string => `atomicStore(&$[${i}], ${x});`;
      return {
        element: isHalf ? "f16" : "atomic<u32>",
        isVector: false,
        isHalf,
        get: (i) => `atomicLoad(&$[${i}])`,
        put,
      };
    }
    // Writing one part of a vector may rewrite the others, so single writes rule vectors out.
    const isVector = this.memory.space === "uniform" ||
      (this.#anyAccessor("takesVectors") && !this.#accesses.has("put"));
    const get = (i: string): string => isVector ? `$[${i} >> 2u][${i} & 3]` : `$[${i}]`;
    return { element: isVector ? "vec4u" : "u32", isVector, get, put: (i, x) => `$[${i}] = ${x};` };
  }

  #function(access: Access, words: Words): string {
    const { name, windows, memory: { pitch } } = this;
    const accessor: Accessor = ACCESSORS[access];
    const body = accessor.body(words);
    if (pitch) {
      return `fn ${access}_${name}(row: i32, i: i32${accessor.signature} { ${body.replaceAll("$", `${name}[row]`)} }`;
    }
    if (windows.length === 1) {
      return `fn ${access}_${name}(i: i32${accessor.signature} { ${body.replaceAll("$", name)} }`;
    }
    const inWindow = this.bindingBytes / (accessor.takesVectors ? 16 : access === "put_half" ? 2 : 4);
    const arms = windows.map((window, number) =>
      (number + 1 < windows.length ? `if (at < ${(number + 1) * inWindow}) ` : "") +
      `{ let i = at - ${number * inWindow}; ${body.replaceAll("$", window)} }`
    );
    return `fn ${access}_${name}(at: i32${accessor.signature} {\n  ${arms.join("\n  else ")}\n}`;
  }

  /** The arrays and their functions. A slot's windows are bound from `firstBinding` on. */
  declarations(firstBinding: number): string[] {
    const { name, memory: { space, bytes, pitch } } = this;
    const words = this.#words();
    const count = Math.ceil(bytes / (words.isVector ? 16 : 4));
    const element = pitch ? `array<${words.element}, ${pitch}>` : words.element;
    const length = space === "global" ? "" : `, ${Math.ceil(count / (pitch ?? 1))}`;
    const addressSpace = space === "global"
      ? `storage, ${this.#anyAccessor("writes") ? "read_write" : "read"}`
      : ADDRESS_SPACES[space];
    const arrays = this.windows.map((window, number) =>
      ("slot" in this.memory ? `@group(0) @binding(${firstBinding + number}) ` : "") +
      `var<${addressSpace}> ${window}: array<${element}${length}>;`
    );
    const measure = `fn length_${name}() -> u32 { return arrayLength(&${name})${words.isVector ? " * 4u" : ""}; }`;
    const functions = [...this.#accesses].map((access) => this.#function(access, words));
    return [...arrays, ...functions, ...this.#isMeasured ? [measure] : []];
  }
}

/** Turns a step's expressions into instructions, computing each once in a scope, and writes its stores. */
import { type AffineLike, factorOf, plus, weightedSum } from "../../../compiler/ir/affine.ts";
import * as ir from "../../../compiler/ir/build.ts";
import type { Affine, Axis, Buffer, Expr, Load } from "../../../compiler/ir/expr.ts";
import { newAxis, operation } from "../../../compiler/ir/intern.ts";
import { Lanes } from "../../../compiler/ir/lanes.ts";
import type { Store } from "../../../compiler/ir/program.ts";
import { storeOperands } from "../../../compiler/ir/walk.ts";
import { range } from "../../../core/shape.ts";
import type { Place } from "../ir.ts";
import { exprOf, type LaunchBuilder } from "./builder.ts";
import { combineAtomically } from "./combine.ts";

/** The scopes of one thread for neighbouring values of an axis. They share vector loads and whatever does not vary. */
interface Vector {
  readonly lanes: Lanes;
  readonly members: Scope[];
  readonly loads: Map<Expr, Expr[]>;
}

/** The operations whose int32 constants are most often sizes, and so become parameters in generic code. */
const TAKES_SIZES = new Set<Expr["op"]>(["quotient", "min", "max", "lt", "le"]);
/** Generic code pads a point to this many axes, so that arrays of several ranks share it. */
const GENERIC_RANK = 3;

/** The thread-level values that a step's expressions have in one block of code. */
export class Scope {
  readonly #known = new Map<Expr, Expr>();
  /** In generic code, the axes that have values here. Every address has a stride for each, even if it is 0. */
  #axes: readonly Axis[];

  constructor(readonly code: LaunchBuilder, readonly parent?: Scope, readonly vector?: Vector) {
    this.#axes = parent ? parent.#axes : [];
  }

  /** A scope for a block inside this one. */
  child(): Scope {
    return new Scope(this.code, this);
  }

  /** Makes the step's `expr` stand for the thread-level `value`. */
  bind(expr: Expr, value: AffineLike): this {
    this.#known.set(expr, exprOf(value));
    return this;
  }

  /** Binds `axes` to the point at the row-major position `flat`. */
  bindPoint(axes: readonly Axis[], flat: Expr): this {
    const { code } = this;
    if (code.isGeneric) {
      axes = [...range(Math.max(GENERIC_RANK - axes.length, 0)).map(() => newAxis(1)), ...axes];
      this.#axes = [...this.#axes, ...axes];
    }
    for (const axis of axes.slice(1).reverse()) {
      const size = code.size(axis.size);
      const outer = code.let(ir.binary("quotient", flat, size));
      this.bind(axis, code.let(ir.sub(flat, ir.mul(outer, size))));
      flat = outer;
    }
    return axes.length > 0 ? this.bind(axes[0], flat) : this;
  }

  /** Scopes for `width` values of `axis` from its present one, which is a multiple of `width`. */
  vectorize(axis: Axis, width: number): Scope[] {
    if (width === 1) return [this];
    const vector: Vector = { lanes: new Lanes(axis, width), members: [], loads: new Map() };
    const first = this.value(axis);
    for (const lane of range(width)) {
      const member = new Scope(this.code, this, vector);
      vector.members.push(lane === 0 ? member : member.bind(axis, plus(first, lane)));
    }
    return vector.members;
  }

  /** Scopes for a block inside `scopes`, which are one scope or the members of a vector. What the first binds, all see. */
  static childrenOf(scopes: readonly Scope[]): Scope[] {
    const lanes = scopes[0].vector?.lanes;
    if (!lanes) return [scopes[0].child()];
    const vector: Vector = { lanes, members: [], loads: new Map() };
    for (const scope of scopes) vector.members.push(new Scope(scope.code, scope, vector));
    return vector.members;
  }

  #find(expr: Expr): Expr | undefined {
    if (expr.op === "constant") return expr;
    const { vector, parent } = this;
    return this.#known.get(expr) ?? (parent && parent.#find(expr)) ??
      (vector?.lanes.isUniform(expr) ? vector.members[0].#known.get(expr) : undefined);
  }

  /** The value of `expr`, after computing it if need be. */
  value(expr: Expr): Expr {
    return this.#find(expr) ?? this.values([expr])[0];
  }

  /** The values of `roots`, after computing what they need. The members of a vector must compute in order. */
  values(roots: readonly Expr[]): Expr[] {
    const needed = new Set(roots.filter((root) => this.#find(root) === undefined));
    for (const expr of needed) {
      if (expr.op === "load" && this.vector?.loads.has(expr)) continue;
      const args = expr.op === "branch" ? [expr.args[0], expr.args[2]] : expr.args;
      for (const arg of args) if (this.#find(arg) === undefined) needed.add(arg);
    }
    for (const expr of [...needed].sort((a, b) => a.id - b.id)) this.#known.set(expr, this.#compute(expr));
    return roots.map((root) => this.#find(root)!);
  }

  /** The value of `form`. */
  affine(form: Affine): Affine {
    const { code } = this;
    if (!code.isGeneric) {
      const values = form.terms.map(([value]) => this.value(value));
      return weightedSum([form.constant, ...values], [1, ...form.terms.map(([, factor]) => factor)]);
    }
    const terms = [
      ...this.#axes.map((axis) => [axis, factorOf(form, axis)] as const),
      ...form.terms.filter(([value]) => value.op !== "axis"),
    ];
    const products = terms.map(([value, factor]) => ir.mul(this.value(value), code.size(factor)));
    return plus(...products, code.size(form.constant));
  }

  /** The element of `buffer` at `address`. */
  place({ buffer, address }: { buffer: Buffer; address: Affine }): Place {
    return this.code.place(buffer, this.affine(address));
  }

  #compute(expr: Expr): Expr {
    const { code } = this;
    switch (expr.op) {
      case "constant":
      case "axis":
      case "variable":
      case "reduce":
        throw new TypeError(`A kernel uses a value of the kind ${expr.op} outside the step that defines it`);
      case "index":
        return code.let(this.affine(expr.affine));
      case "load":
        return this.#load(expr);
      case "branch": {
        const [condition, rare, usual] = expr.args;
        const result = code.var(this.value(usual));
        code.if(this.value(condition), () => code.assign(result, this.child().value(rare)));
        return result;
      }
      default: {
        const isSize = (arg: Expr): boolean => arg.type === "int32" && TAKES_SIZES.has(expr.op);
        const operands = expr.args.map((arg) =>
          arg.op === "constant" && isSize(arg) ? code.size(Number(arg.value)) : this.value(arg)
        );
        return code.let(operation(expr.op, expr.type, operands));
      }
    }
  }

  #load(load: Load): Expr {
    const { vector, code } = this;
    if (!vector?.lanes.isAlignedRun(load.address)) return code.load(this.place(load));
    const { members, loads } = vector;
    if (!loads.has(load)) loads.set(load, code.loadVector(members[0].place(load), members.length));
    return loads.get(load)![members.indexOf(this)];
  }
}

function writeStore(scope: Scope, store: Store, isContested: boolean): void {
  const { code } = scope;
  const { guard, combiner } = store;
  code.when([guard && scope.value(guard)], () => {
    const place = scope.place(store);
    const value = scope.value(store.value);
    if (!combiner) code.store(place, value, isContested);
    else if (isContested) combineAtomically(code, place, combiner, value);
    else code.store(place, ir.binary(combiner, code.load(place), value));
  });
}

/**
 * Writes `stores` for one scope or the members of a vector, where `conditions` hold. Every load comes before any store.
 * `isContested` says that other threads may write the same elements.
 */
export function writeStores(
  members: readonly Scope[],
  stores: readonly Store[],
  conditions: readonly (Expr | undefined)[] = [],
  isContested = false,
): void {
  const { code, vector } = members[0];
  for (const member of members) member.values(stores.flatMap(storeOperands));
  code.when(conditions, () => {
    for (const store of stores) {
      const isPlain = !store.guard && !store.combiner && !isContested;
      if (isPlain && vector?.lanes.isAlignedRun(store.address)) {
        code.storeVector(members[0].place(store), members.map((member) => member.value(store.value)));
      } else for (const member of members) writeStore(member, store, isContested);
    }
  });
}

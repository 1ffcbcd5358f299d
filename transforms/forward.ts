/** Forward-mode differentiation, of flat functions and of jaxprs. */
import type { NDArray } from "../core/array.ts";
import type { ConcreteArray } from "../core/concrete.ts";
import type { Jaxpr } from "../core/jaxpr.ts";
import type { Primitive, Tangent } from "../core/primitive.ts";
import { Trace, Tracer, withTrace } from "../core/trace.ts";
import { bind } from "../primitives/bind.ts";
import { zeros } from "../primitives/shape.ts";
import { derive } from "./derive.ts";
import { arePresent, avalsOf, cut, type Flags, pick, present, spread } from "./lists.ts";
import { type Closed, evalJaxpr, stage } from "./staging.ts";

/** A value with a tangent that is not zero. Values with a zero tangent go unwrapped. */
class JvpTracer extends Tracer {
  constructor(owner: Trace, readonly primal: NDArray, readonly tangent: NDArray) {
    super(owner, primal.aval);
  }

  override get carrier(): NDArray {
    return this.primal;
  }

  override concrete(purpose: string): ConcreteArray {
    this.checkActive();
    return this.primal.concrete(purpose);
  }
}

/** Carries a tangent beside each value. */
export class JvpTrace extends Trace {
  override readonly stages = false;

  /** The values and tangents of `arrays`. */
  unwrap(arrays: readonly NDArray[]): [NDArray[], Tangent[]] {
    const primals: NDArray[] = [], tangents: Tangent[] = [];
    for (const x of arrays) {
      const isOwn = x instanceof JvpTracer && x.owner === this;
      primals.push(isOwn ? x.primal : x);
      tangents.push(isOwn ? x.tangent : null);
    }
    return [primals, tangents];
  }

  /** Undoes `unwrap`. */
  wrap(primals: readonly NDArray[], tangents: readonly Tangent[]): NDArray[] {
    return primals.map((primal, i) => tangents[i] ? new JvpTracer(this, primal, tangents[i]) : primal);
  }

  override process<P>(primitive: Primitive<P>, args: readonly NDArray[], params: P): NDArray[] {
    const [primals, tangents] = this.unwrap(args);
    return withTrace(this.parent, () => {
      if (!tangents.some(Boolean)) return bind(primitive, args, params);
      return this.wrap(...primitive.jvp(primals, tangents, params));
    });
  }
}

/** The results of `f`, and their tangents. Errors blame `transform`. */
export function jvpFlat(
  transform: string,
  primals: readonly NDArray[],
  tangents: readonly Tangent[],
  f: (args: NDArray[]) => readonly NDArray[],
): [NDArray[], Tangent[]] {
  const trace = new JvpTrace(transform);
  return trace.unwrap(trace.run(() => f(trace.wrap(primals, tangents))));
}

/** A transformed program, and which of the original results have a tangent, are mapped, and so on. */
export interface Transformed extends Closed {
  readonly flags: Flags;
}

/**
 * The program from the inputs and the `nonzero` tangents to the results and their flagged tangents. Results flagged in
 * `forced` get a tangent even if it is zero.
 */
export function jvpJaxpr(jaxpr: Jaxpr, nonzero: Flags, forced: Flags = []): Transformed {
  return derive(jaxpr, `jvp ${nonzero} ${forced}`, () => {
    const avals = avalsOf(jaxpr.inputs);
    let flags: Flags = [];
    const closed = stage("jvp", avals.concat(pick(avals, nonzero)), (args) => {
      const [primals, given] = cut(args, avals.length);
      const [results, tangents] = jvpFlat("jvp", primals, spread(nonzero, given), (xs) => evalJaxpr(jaxpr, xs));
      const kept = tangents.map((tangent, i) => tangent ?? (forced[i] ? zeros(results[i].aval) : null));
      flags = arePresent(kept);
      return results.concat(present(kept));
    });
    return { ...closed, flags };
  });
}

/** The `outputs` of a program from {@linkcode jvpJaxpr} as results and tangents. */
export function jvpResults(outputs: readonly NDArray[], flags: Flags): [NDArray[], Tangent[]] {
  const [results, tangents] = cut(outputs, flags.length);
  return [results, spread(flags, tangents)];
}

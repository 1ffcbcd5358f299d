/** The typed, first-order programs that tracing produces. */
import type { Aval } from "./aval.ts";
import { isPlainObject } from "./cache.ts";
import type { ScalarValue } from "./host_data.ts";
import type { Primitive } from "./primitive.ts";
import type { CallParams } from "./primitive_params.ts";

/** A value that is assigned once. Variables compare by identity. */
export class Var {
  constructor(readonly aval: Aval) {}
}

/** A constant of rank 0. */
export class Literal {
  constructor(readonly aval: Aval, readonly value: ScalarValue) {}
}

/** An operand. */
export type Atom = Var | Literal;

/** One application of a primitive. Loops, branches and calls hold their sub-programs in `params`. */
export interface Equation {
  readonly primitive: Primitive;
  readonly inputs: readonly Atom[];
  readonly outputs: readonly Var[];
  readonly params: unknown;
  /** The user's line that made the equation; recorded only under `debugNans` and the profiler. */
  readonly source?: string;
  /** Just after inlining, the calls with an author that the equation was in, the outermost first. */
  readonly inlinedFrom?: readonly InlinedCall[];
}

/** A call that has been inlined, and the values that it gave. */
export interface InlinedCall extends Pick<CallParams, "name" | "author"> {
  results: Atom[];
}

/** A closed program: whatever the traced function captured is among its `inputs`. Compared by identity. */
export class Jaxpr {
  /** Whether any equation has effects. */
  readonly hasEffects: boolean;

  constructor(
    readonly inputs: readonly Var[],
    readonly equations: readonly Equation[],
    readonly outputs: readonly Atom[],
  ) {
    this.hasEffects = equations.some(({ primitive, params }) => primitive.hasEffects?.(params));
  }
}

/** The programs among an operation's parameters. */
export function programsIn(params: unknown): Jaxpr[] {
  return isPlainObject(params) ? Object.values(params).flat().filter((value) => value instanceof Jaxpr) : [];
}

/** The equations of `jaxpr`, and of every program inside it. */
export function allEquations(jaxpr: Jaxpr, seen: Set<Jaxpr> = new Set()): Equation[] {
  if (seen.has(jaxpr)) return [];
  seen.add(jaxpr);
  return jaxpr.equations.flatMap((equation) => [
    equation,
    ...programsIn(equation.params).flatMap((program) => allEquations(program, seen)),
  ]);
}

/** Whether a program among `params` has an `ioCallback`, which must run exactly as often as the user's code says. */
export function holdsIo(params: unknown): boolean {
  return programsIn(params).some((jaxpr) =>
    jaxpr.hasEffects && allEquations(jaxpr).some(({ primitive }) => primitive.name === "ioCallback")
  );
}

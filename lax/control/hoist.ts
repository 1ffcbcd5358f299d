/** Moves what is the same in every step of a loop out of its body. */
import { type Atom, type Equation, Jaxpr, Var } from "../../core/jaxpr.ts";
import { inlineCalls } from "../../transforms/call.ts";

/** A loop's body in two parts. */
export interface Hoisted {
  /** From the constants to the invariant values that `body` needs. */
  readonly prelude: Jaxpr;
  /** The rest of the body, with those values as its constants. */
  readonly body: Jaxpr;
}

/** Splits off the equations of `jaxpr` that depend only on its first `constCount` inputs, also from inside calls. */
export function hoistInvariants(jaxpr: Jaxpr, constCount: number): Hoisted {
  const { inputs, equations, outputs } = inlineCalls(jaxpr);
  const varying = new Set<Atom>(inputs.slice(constCount));
  const before: Equation[] = [], inside: Equation[] = [];
  for (const equation of equations) {
    const stays = equation.inputs.some((input) => varying.has(input)) ||
      equation.primitive.hasEffects?.(equation.params);
    (stays ? inside : before).push(equation);
    if (stays) equation.outputs.forEach((output) => varying.add(output));
  }
  const read = new Set(inside.flatMap((equation) => equation.inputs).concat(outputs));
  const invariants = [...read].filter((atom) => atom instanceof Var && !varying.has(atom));
  return {
    prelude: new Jaxpr(inputs.slice(0, constCount), before, invariants),
    body: new Jaxpr(invariants.concat(inputs.slice(constCount)), inside, outputs),
  };
}

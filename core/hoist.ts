/** Moves what is the same in every step of a loop out of its body. */
import { type Atom, type Equation, type InlinedCall, Jaxpr, Var } from "./jaxpr.ts";
import type { CallParams } from "./primitive_params.ts";

/** A loop's body in two parts. */
export interface Hoisted {
  /** From the constants to the invariant values that `body` needs. */
  readonly prelude: Jaxpr;
  /** The rest of the body, with those values as its constants. */
  readonly body: Jaxpr;
}

/** `jaxpr` with the equations of each `jit` in its place. They get new variables, since a program may be called twice. */
export function inlineCalls(jaxpr: Jaxpr): Jaxpr {
  const equations: Equation[] = [];
  function inline(called: Jaxpr, args: readonly Atom[], calls: readonly InlinedCall[], caller?: string): Atom[] {
    const renamed = new Map<Atom, Atom>(called.inputs.map((input, i) => [input, args[i]]));
    const read = (atom: Atom): Atom => renamed.get(atom) ?? atom;
    for (const equation of called.equations) {
      const { source = caller } = equation;
      const results = add({ ...equation, inputs: equation.inputs.map(read), source }, calls);
      equation.outputs.forEach((output, i) => renamed.set(output, results[i]));
    }
    return called.outputs.map(read);
  }
  function add(equation: Equation, calls: readonly InlinedCall[]): Atom[] {
    if (equation.primitive.name !== "jit") {
      const outputs = equation.outputs.map(({ aval }) => new Var(aval));
      equations.push({ ...equation, outputs, inlinedFrom: calls });
      return outputs;
    }
    const { jaxpr: called, name, author } = equation.params as CallParams;
    const call: InlinedCall = { name, author, results: [] };
    call.results = inline(called, equation.inputs, author ? [...calls, call] : calls, equation.source);
    return call.results;
  }
  const outputs = inline(jaxpr, jaxpr.inputs, []);
  return new Jaxpr(jaxpr.inputs, equations, outputs);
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

/** Puts inlined equations back into calls that say whose code they are, which `checkify` needs to know. */
import { type Atom, type Equation, type InlinedCall, Jaxpr, Var } from "../../core/jaxpr.ts";
import type { CallParams } from "../../core/primitive_params.ts";
import { call } from "./call.ts";

/** One call in the place of `equations`, which came from `origin`, with those of their results that are `needed`. */
function callOf(origin: InlinedCall, equations: readonly Equation[], needed: Set<Atom>, depth: number): Equation {
  const made = new Set<Atom>(equations.flatMap((equation) => equation.outputs));
  const read = new Set(equations.flatMap((equation) => equation.inputs));
  const inputs = [...read].filter((atom) => atom instanceof Var && !made.has(atom));
  const outputs = [...made].filter((atom) => needed.has(atom));
  const results = new Set(origin.results);
  const isFragment = origin.author === "library" && outputs.some((output) => !results.has(output));
  const jaxpr = new Jaxpr(inputs, regroup(equations, outputs, depth + 1), outputs);
  const params: CallParams = { name: origin.name, jaxpr, author: isFragment ? "fragment" : origin.author };
  return { primitive: call, inputs, outputs, params, source: equations[0].source };
}

/** `equations`, of which each run that shares a call at `depth` has become one. */
function regroup(equations: readonly Equation[], outputs: readonly Atom[], depth: number): Equation[] {
  const needed = new Set(outputs);
  const grouped: Equation[] = [];
  let end = equations.length;
  while (end > 0) {
    let start = end - 1;
    const origin = equations[start].inlinedFrom?.[depth];
    while (origin && equations[start - 1]?.inlinedFrom?.[depth] === origin) start--;
    const equation = origin ? callOf(origin, equations.slice(start, end), needed, depth) : equations[start];
    for (const input of equation.inputs) needed.add(input);
    grouped.push(equation);
    end = start;
  }
  return grouped.reverse();
}

/** `jaxpr`, whose equations are some of those from `inlineCalls`, with the calls that had an author restored. */
export function withAuthors({ inputs, equations, outputs }: Jaxpr): Jaxpr {
  return new Jaxpr(inputs, regroup(equations, outputs, 0), outputs);
}

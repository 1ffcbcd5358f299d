/** Transposition: runs linear programs backwards. */
import type { NDArray } from "../core/array.ts";
import { Aval } from "../core/aval.ts";
import { type Atom, type Jaxpr, Literal } from "../core/jaxpr.ts";
import type { Tangent } from "../core/primitive.ts";
import { withSource } from "../core/source.ts";
import { add } from "../primitives/arithmetic.ts";
import { zeros } from "../primitives/shape.ts";
import { derive } from "./derive.ts";
import type { Transformed } from "./forward.ts";
import { arePresent, avalsOf, cut, type Flags, omit, pick, present, spread } from "./lists.ts";
import { evalPartially } from "./partial.ts";
import { type Closed, literalArray, stage } from "./staging.ts";

/**
 * The cotangents of the inputs that follow the constants. The program must be the unknown half of a partial
 * evaluation, so that each equation is linear in the operands that are not constants.
 */
export function backwardPass({ jaxpr, consts }: Closed, cotangents: readonly Tangent[]): Tangent[] {
  const known = new Map<Atom, NDArray>(consts.map((constant, i) => [jaxpr.inputs[i], constant]));
  const sums = new Map<Atom, NDArray>();
  const accumulate = (atom: Atom, cotangent: Tangent): void => {
    if (!cotangent || atom instanceof Literal || known.has(atom)) return;
    const sum = sums.get(atom);
    sums.set(atom, sum ? add(sum, cotangent) : cotangent);
  };
  const take = (atom: Atom): Tangent => {
    const sum = sums.get(atom) ?? null;
    sums.delete(atom);
    return sum;
  };
  jaxpr.outputs.forEach((output, i) => accumulate(output, cotangents[i]));
  for (let i = jaxpr.equations.length - 1; i >= 0; i--) {
    const { primitive: { name, transpose }, inputs, outputs, params, source } = jaxpr.equations[i];
    const incoming = outputs.map(take);
    if (!incoming.some(Boolean)) continue;
    if (transpose === "nonlinear") throw notLinear(name);
    const operands = inputs.map((atom) => atom instanceof Literal ? literalArray(atom) : known.get(atom) ?? atom.aval);
    withSource(source, () => {
      const outgoing = transpose(incoming, operands, params);
      inputs.forEach((input, j) => accumulate(input, outgoing[j]));
    });
  }
  return jaxpr.inputs.slice(consts.length).map(take);
}

/** The error for transposing the operation `name`. */
export function notLinear(name: string): TypeError {
  return new TypeError(
    `Cannot transpose ${name}, which is not linear; linearTranspose needs a linear function, and a customJvp rule ` +
      `must be linear in its tangents`,
  );
}

/** The cotangents of the `linear` inputs of any `jaxpr`, given the `others`. Its nonlinear part runs first. */
export function pullBack(
  jaxpr: Jaxpr,
  linear: Flags,
  others: readonly NDArray[],
  cotangents: readonly Tangent[],
): Tangent[] {
  const partial = evalPartially(jaxpr, linear, others);
  return backwardPass(partial, pick(cotangents, partial.flags));
}

/**
 * The program from the inputs that are not `linear`, and the `nonzero` cotangents, to the flagged cotangents of the
 * inputs. Inputs flagged in `forced` get one even if it is zero.
 */
export function transposeJaxpr(jaxpr: Jaxpr, linear: Flags, nonzero: Flags, forced: Flags = []): Transformed {
  return derive(jaxpr, `transpose ${linear} ${nonzero} ${forced}`, () => {
    const otherAvals = avalsOf(omit(jaxpr.inputs, linear));
    let flags: Flags = [];
    const closed = stage("grad", otherAvals.concat(avalsOf(pick(jaxpr.outputs, nonzero))), (args) => {
      const [others, given] = cut(args, otherAvals.length);
      const cotangents = spread(linear, pullBack(jaxpr, linear, others, spread(nonzero, given)))
        .map((cotangent, i) => cotangent ?? (forced[i] ? zeros(jaxpr.inputs[i].aval) : null));
      flags = arePresent(cotangents);
      return present(cotangents);
    });
    return { ...closed, flags };
  });
}

/** Which of a transpose rule's `inputs` are linear, and the arrays that the others are. */
export function linearInputs(inputs: readonly (NDArray | Aval)[]): [linear: Flags, others: NDArray[]] {
  const linear = inputs.map((input) => input instanceof Aval);
  return [linear, omit(inputs, linear) as NDArray[]];
}

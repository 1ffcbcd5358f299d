/** The QR factorization and products with its `q`. Large matrices go by blocks of reflections, as matrix products. */
import { plus } from "../../ir/affine.ts";
import * as ir from "../../ir/build.ts";
import { selectValue } from "../../ir/elements.ts";
import type { Node } from "../../ir/graph.ts";
import { concatenated, elementwise, filled, formula, view } from "../../ir/nodes.ts";
import { product } from "../../ir/products.ts";
import { factoredByColumns, reflectedInTurn } from "./householder.ts";
import { conj, mul, sub } from "./scalars.ts";
import { hasManyThreads } from "./schedule.ts";
import { adjoint, alongside, identity } from "./stacks.ts";
import { solveTriangular } from "./substitution.ts";
import { int } from "./team.ts";

/** On a CPU, this many reflections of as many columns are faster as matrix products than one by one. */
const LEAST_AT_ONCE = 128;

/**
 * How many of `count` reflections the next block takes, when they act on `columns` columns; all of them where blocks do
 * not pay. Each block is compiled separately, so their number grows only with the logarithm of the count.
 */
function blockWidth(count: number, columns: number): number {
  const least = hasManyThreads() ? 512 : 64;
  return Math.min(count, columns) < 4 * least ? count : least * Math.ceil(count / (8 * least));
}

/** The part of `a` from `start` to before `end` along `axis`. */
function part(a: Node, axis: number, start: number, end: number = a.shape[axis]): Node {
  return view(a, a.shape.with(axis, end - start), (position) => position.with(axis, plus(position[axis], start)));
}

/**
 * Reflections with the vectors `v` and the factors `d` multiply to `I - v t v'`, where the inverse of `t` is that of
 * `d` plus the strict upper triangle of `v' v`.
 */
function reflectedAtOnce(packed: Node, taus: Node, c: Node, isAdjoint: boolean): Node {
  const { shape, dtype } = packed, ones = identity(shape, dtype);
  const v = formula(shape, dtype, [packed, ones], (position, read) => {
    return selectValue(ir.gt(int(position[1]), int(position[2])), read(packed, position), read(ones, position));
  });
  const weighted = (x: Node): Node =>
    alongside(product(adjoint(v), x), taus, (value, tau) => mul(value, isAdjoint ? conj(tau) : tau));
  const triangle = { lower: isAdjoint, unitDiagonal: true, transposeA: false, conjugateA: false };
  return elementwise(dtype, [c, product(v, solveTriangular(weighted(v), weighted(c), triangle))], sub);
}

/** The first `width` reflections, and then the others as they act on the rows beneath those. */
function split(packed: Node, taus: Node, width: number): [Node, Node][] {
  return [[part(packed, 2, 0, width), part(taus, 1, 0, width)], [
    part(part(packed, 1, width), 2, width),
    part(taus, 1, width),
  ]];
}

/** `r` and the reflections, packed in each matrix, and their `tau`s. No axis of `a` is empty. */
export function qrFactors(a: Node): [packed: Node, taus: Node] {
  const [, m, n] = a.shape, size = Math.min(m, n), width = blockWidth(size, n);
  if (width === size) return factoredByColumns(a);
  const [panel, first] = factoredByColumns(part(a, 2, 0, width));
  const right = reflectedAtOnce(panel, first, part(a, 2, width), true),
    [rest, others] = qrFactors(part(right, 1, width));
  const beside = concatenated([part(right, 1, 0, width), rest], 1);
  return [concatenated([panel, beside], 2), concatenated([first, others], 1)];
}

/** `q c`, or `q' c`, where `q` is the product of the reflections. */
export function reflected(packed: Node, taus: Node, c: Node, isAdjoint: boolean = false): Node {
  const count = taus.shape[1], width = blockWidth(count, c.shape[2]);
  if (width === count) {
    const isLarge = !hasManyThreads() && Math.min(count, c.shape[2]) >= LEAST_AT_ONCE;
    return isLarge
      ? reflectedAtOnce(packed, taus, c, isAdjoint)
      : reflectedInTurn(packed, taus, c, isAdjoint ? "adjoint" : "product");
  }
  const [first, others] = split(packed, taus, width);
  const byOthers = (x: Node): Node =>
    concatenated([part(x, 1, 0, width), reflected(...others, part(x, 1, width), isAdjoint)], 1);
  return isAdjoint ? byOthers(reflectedAtOnce(...first, c, true)) : reflectedAtOnce(...first, byOthers(c), false);
}

/** The first `columns` columns of the product of the reflections. */
export function unitaryFactor(packed: Node, taus: Node, columns: number): Node {
  const { shape: [batch, m], dtype } = packed, count = taus.shape[1], width = blockWidth(count, columns);
  if (width === count) return reflectedInTurn(packed, taus, identity([batch, m, columns], dtype), "identity");
  const [first, others] = split(packed, taus, width);
  const beneath = concatenated(
    [filled([batch, m - width, width], dtype, 0), unitaryFactor(...others, columns - width)],
    2,
  );
  return reflectedAtOnce(...first, concatenated([identity([batch, width, columns], dtype), beneath], 1), false);
}

/** Reductions by reflections from both sides: to Hessenberg, tridiagonal and bidiagonal form. */
import { type AffineLike, clamped, plus } from "../../ir/affine.ts";
import * as ir from "../../ir/build.ts";
import { constantValue, selectValue } from "../../ir/elements.ts";
import type { Affine, Expr } from "../../ir/expr.ts";
import type { Node, Value } from "../../ir/graph.ts";
import { filled, formula, view } from "../../ir/nodes.ts";
import { makeReflection, reflect } from "./householder.ts";
import { type Matrix, scratch, type Stack } from "./matrix.ts";
import { conj, like, mul, mulAdd, neg, realPart, squared, times } from "./scalars.ts";
import { eachColumn, fixedSpan, run, type Schedule, scheduled } from "./schedule.ts";
import { adjoint } from "./stacks.ts";
import { inRuns, ROWS_AT_ONCE, subtractRows } from "./substitution.ts";
import { int, type Span, type Team } from "./team.ts";

/** The rows that one task updates. */
const ROWS_IN_TASK = 32;

/** The phases that make and apply the reflection of turn `turn`, which acts on the indices from `turn + offset` on. */
class Reflection {
  readonly #size: number;

  constructor(
    readonly schedule: Schedule,
    readonly a: Node,
    readonly matrices: Stack,
    readonly taus: Stack,
    readonly turn: AffineLike,
    readonly offset: number,
    /** Where a contiguous copy of the reflection's vector is kept. */
    readonly vectors: Stack = scratch(a.shape.slice(0, 2), a.dtype),
  ) {
    this.#size = a.shape[1];
  }

  /** Makes the reflection from a column of the matrix that `source` gives. */
  make(source: (matrix: Matrix) => Matrix = (matrix) => matrix): this {
    const size = this.#size;
    this.schedule.phase({ name: "reflection", work: 8 * size, width: size }, (team, item) => {
      const j = team.index(this.turn), span: Span = [plus(j, this.offset), size];
      const column = source(this.matrices(item)).column(j);
      team.put(this.taus(item).at(j), makeReflection(team, column, span));
      team.update(this.vectors(item), span, (x, i) => selectValue(ir.eq(i, int(span[0])), like(x, 1), column.get(i)));
    });
    return this;
  }

  /** Multiplies by the reflection from the right. */
  fromRight(): this {
    const size = this.#size;
    this.schedule.phase({ name: "reflect rows", parts: size, work: size, width: size }, (team, item, i) => {
      const j = team.index(this.turn), v = this.vectors(item).conjugated();
      reflect(team, v, this.taus(item).get(j), this.matrices(item).row(i), [plus(j, this.offset), size]);
    });
    return this;
  }

  /** Minus the product of the adjoint of the reflection's vector with each column after the turn's own. */
  overlaps(): Stack {
    const size = this.#size, overlaps = scratch(this.a.shape.slice(0, 2), this.a.dtype);
    eachColumn(this.schedule, "column overlaps", [0, size], size, (team, item, [from, to]) => {
      const j = team.index(this.turn), rows: Span = [plus(j, this.offset), size];
      const columns = fixedSpan(team, [ir.max(int(from), ir.add(j, 1)), to]);
      const matrix = this.matrices(item), v = this.vectors(item), negated = overlaps(item);
      team.code.if(ir.lt(...columns), () => {
        team.update(negated, columns, (x) => like(x, 0));
        subtractRows(team, negated, matrix, v.conjugated(), rows, columns);
      });
    });
    return overlaps;
  }

  /** Multiplies the columns after the turn's own by the adjoint of the reflection, from the left. */
  fromLeft(): this {
    const size = this.#size, overlaps = this.overlaps();
    this.schedule.phase({ name: "subtract reflection", parts: size, work: size / 2, width: size }, (team, item, i) => {
      const j = team.index(this.turn);
      team.code.if(ir.ge(int(i), ir.add(j, this.offset)), () => {
        const factor = team.hold(mul(conj(this.taus(item).get(j)), this.vectors(item).get(i)));
        team.update(this.matrices(item).row(i), [plus(j, 1), size], (x, c) => mulAdd(factor, overlaps(item).get(c), x));
      });
    });
    return this;
  }
}

/** `q' a q` with the reflections of `q` beneath its real subdiagonal, and their `tau`s. `a` has at least two rows. */
export function hessenbergFactors(a: Node): Node[] {
  const [batch, size] = a.shape;
  return scheduled(
    "Hessenberg",
    [],
    [a, { shape: [batch, size - 1], dtype: a.dtype }],
    (schedule, [matrices, taus]) => {
      schedule.repeat(size - 1, (turn) => {
        new Reflection(schedule, a, matrices, taus, turn, 1).make().fromRight().fromLeft();
      });
    },
  );
}

/**
 * {@linkcode hessenbergFactors} for Hermitian matrices, of which only the lower triangle of the result has a meaning. A
 * reflection from both sides adds `v w' + w v'`, and one pass over the rows both does that and starts on the next `w`.
 */
export function tridiagonalFactors(a: Node): Node[] {
  const [batch, size] = a.shape, { dtype } = a;
  const results = [a, { shape: [batch, size - 1], dtype }, filled([batch, 4, size], dtype, 0)];
  const [packed, taus] = scheduled("tridiagonal", [], results, (schedule, [matrices, taus, vectors]) => {
    const [current, image, v, w] = [0, 1, 2, 3].map((which): Stack => (item) => vectors(item).row(which));
    const updater = (team: Team, item: AffineLike, i: AffineLike): (x: Value, j: Expr) => Value => {
      const [ownV, ownW] = [v, w].map((vector) => team.hold(vector(item).get(i)));
      return (x, j) => mulAdd(ownV, conj(w(item).get(j)), mulAdd(ownW, conj(v(item).get(j)), x));
    };
    schedule.repeat(size - 1, (turn) => {
      new Reflection(schedule, a, matrices, taus, turn, 1, current).make((matrix) => matrix.adjoint());
      schedule.phase({ name: "tridiagonal update", parts: size, work: size, width: size }, (team, item, i) => {
        const j = team.index(turn), row = matrices(item).row(i);
        team.code.if(ir.gt(int(i), j), () => {
          const update = updater(team, item, i);
          const total = team.sum([plus(j, 1), size], dtype, (c) => {
            const updated = team.hold(update(row.get(c), c));
            team.put(row.at(c), updated);
            return mul(updated, current(item).get(c));
          });
          team.put(image(item).at(i), total);
        });
      });
      schedule.phase({ name: "tridiagonal row", work: 8 * size, width: size }, (team, item) => {
        const next = team.index(plus(turn, 1)), span: Span = [next, size], tau = team.hold(taus(item).get(turn));
        const overlap = team.sum(span, dtype, (i) => mul(conj(current(item).get(i)), image(item).get(i)));
        const weight = team.hold(ir.mul(ir.mul(realPart(overlap), squared(tau)), 0.5));
        team.copy(v(item), current(item), span);
        team.update(w(item), span, (_, i) => mulAdd(neg(tau), image(item).get(i), times(v(item).get(i), weight)));
        team.update(matrices(item).row(next), span, updater(team, item, next));
      });
    });
  });
  return [adjoint(packed), taus];
}

/**
 * The real upper bidiagonal `q' a p`, with the reflections of `q` beneath it and the adjoints of those of `p` above it,
 * and then the `tau`s of each. The square `a` has at least two rows. A reflection from the right adds `g w`, which waits
 * for the pass over the rows that applies the next one from the left, and that starts on the next `g`.
 */
export function bidiagonalFactors(a: Node): Node[] {
  const [batch, size] = a.shape;
  const { dtype } = a;
  const taus = [size, size - 1].map((count) => ({ shape: [batch, count], dtype }));
  const results = [a, ...taus, filled([batch, 3, size], dtype, 0)];
  return scheduled("bidiagonal", [], results, (schedule, [matrices, left, right, vectors]) => {
    const [g, w, latest] = [0, 1, 2].map((which): Stack => (item) => vectors(item).row(which));
    const alone = { work: 8 * size, width: size };
    function fromLeft(turn: AffineLike): Reflection {
      schedule.phase({ name: "bidiagonal column", ...alone }, (team, item) => {
        const j = team.index(turn);
        team.update(w(item), [j, size], (_, c) => conj(latest(item).get(c)));
        team.update(matrices(item).column(j), [j, size], (x, i) => mulAdd(g(item).get(i), w(item).get(j), x));
      });
      return new Reflection(schedule, a, matrices, left, turn, 0).make();
    }
    schedule.repeat(size - 1, (turn) => {
      const reflection = fromLeft(turn);
      const overlaps = reflection.overlaps();
      const updater = (team: Team, item: AffineLike, i: AffineLike): (x: Value, c: Expr) => Value => {
        const ownG = team.hold(g(item).get(i));
        const factor = team.hold(mul(conj(left(item).get(turn)), reflection.vectors(item).get(i)));
        return (x, c) => mulAdd(factor, overlaps(item).get(c), mulAdd(ownG, w(item).get(c), x));
      };
      schedule.phase({ name: "bidiagonal row", ...alone }, (team, item) => {
        const j = team.index(turn);
        const later: Span = [plus(j, 1), size];
        const missed = team.sum([j, size], dtype, (i) => mul(conj(reflection.vectors(item).get(i)), g(item).get(i)));
        team.update(overlaps(item), later, (x, c) => mulAdd(neg(missed), w(item).get(c), x));
        team.update(matrices(item).row(j), later, updater(team, item, j));
      });
      new Reflection(schedule, a, matrices, right, turn, 1, latest).make((matrix) => matrix.adjoint());
      const phase = { name: "bidiagonal update", parts: Math.ceil(size / ROWS_IN_TASK), work: ROWS_IN_TASK * size };
      schedule.phase({ ...phase, width: size }, (team, item, part) => {
        const next = team.index(plus(turn, 1));
        const [from, to] = run(part, ROWS_IN_TASK, size);
        inRuns(team, [ir.max(int(from), next), to], size > ROWS_IN_TASK ? [ROWS_AT_ONCE, 1] : [1], (rows) => {
          const updates = rows.map((i) => updater(team, item, i));
          const totals = team.fold([next, size], "add", rows.map(() => constantValue(0, dtype)), (c) => {
            const own = team.hold(latest(item).get(c));
            const values = rows.map((i, k) => team.hold(updates[k](matrices(item).get(i, c), c)));
            rows.forEach((i, k) => team.put(matrices(item).at(i, c), values[k]));
            return values.map((value) => mul(value, own));
          });
          rows.forEach((i, k) => team.put(g(item).at(i), neg(mul(right(item).get(turn), totals[k]))));
        });
      });
    });
    fromLeft(size - 1);
  });
}

/** Reflections that start beneath the diagonal, as those of a QR factorization whose first does nothing. */
export function asQrReflections(packed: Node, taus: Node): [packed: Node, taus: Node] {
  const [batch, size] = packed.shape, before = (j: AffineLike): Affine => clamped(plus(j, -1), 0, size - 2);
  return [
    view(packed, packed.shape, ([item, i, j]) => [item, i, before(j)]),
    formula([batch, size], taus.dtype, [taus], ([item, j], read) => {
      return selectValue(ir.eq(int(j), 0), constantValue(0, taus.dtype), read(taus, [item, before(j)]));
    }),
  ];
}

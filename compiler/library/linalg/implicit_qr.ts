/**
 * The implicitly shifted QR algorithm for tridiagonal and bidiagonal matrices. It does a tenth of the work of Jacobi's
 * method, but its recurrence is serial, so it is for a CPU, where that recurrence can also run in 64 bits.
 */
import { realOf } from "../../../core/dtype.ts";
import { range } from "../../../core/shape.ts";
import { type AffineLike, plus, scaled, unflatten } from "../../ir/affine.ts";
import * as ir from "../../ir/build.ts";
import { real } from "../../ir/elements.ts";
import type { Expr } from "../../ir/expr.ts";
import type { Node } from "../../ir/graph.ts";
import { converted } from "../../ir/nodes.ts";
import { type Matrix, scratch } from "./matrix.ts";
import { reflected } from "./qr.ts";
import { epsilonOf, hypot, orOne, realPart, signedBy } from "./scalars.ts";
import { fixedSpan, run, scheduled } from "./schedule.ts";
import { adjoint, identity, swapped } from "./stacks.ts";
import { inRuns } from "./substitution.ts";
import { int, type Span, type Team } from "./team.ts";
import { asQrReflections, bidiagonalFactors, tridiagonalFactors } from "./two_sided.ts";

/** The columns of the bases that one task rotates. Each task repeats the recurrence, which costs about as much. */
const COLUMNS_IN_TASK = 256;
/** From this size on, one matrix has separate tasks for its two bases. */
const LEAST_SEPARATED_SIZE = 128;

/** From this size on, a pass over a basis applies several rotations, which saves loads and stores. */
const LEAST_GROUPED_SIZE = 32;
const ROTATIONS_AT_ONCE = 3;

/** Steps allowed for one value, which usually takes 2. */
const MAX_STEPS = 100;

/** Beside a matrix whose largest element is near 1, anything smaller than this may be mere rounding. */
const ROUNDING = 2 ** -53;

/**
 * When columns differ widely in size, singular values far below `ROUNDING` still mean something. They are kept down to
 * this size, whose square does not underflow.
 */
const SMALLEST_SINGULAR_VALUE = 2 ** -400;

/** Steps after which a singular value that has not converged is taken to be held up by rounding errors. */
const PATIENT_STEPS = 30;

/** The eigenvalue of `[[a, b], [b, c]]` that is nearer to `c`. */
function wilkinsonShift(a: Expr, b: Expr, c: Expr): Expr {
  const gap = ir.mul(ir.sub(a, c), 0.5);
  return ir.sub(c, ir.mul(b, ir.div(b, orOne(real(signedBy(ir.add(ir.abs(gap), hypot(gap, b)), gap))))));
}

interface Rotation {
  readonly cos: Expr;
  readonly sin: Expr;
  /** The length of the vector that it turns onto the first axis. */
  readonly length: Expr;
}

function rotated({ cos, sin }: Omit<Rotation, "length">, x: Expr, y: Expr): [Expr, Expr] {
  return [ir.fma(cos, x, ir.mul(sin, y)), ir.fma(cos, y, ir.mul(ir.neg(sin), x))];
}

/** Some `columns` of a basis, whose rows are rotated. `turns` has a cosine and a sine for each row. */
class Basis {
  constructor(readonly team: Team, readonly matrix: Matrix, readonly columns: Span, readonly turns: Matrix) {}

  /** Keeps the rotation of `row` and another, to apply later. */
  record(row: AffineLike, { cos, sin }: Rotation): void {
    const { type } = this.matrix.real(0);
    [cos, sin].forEach((value, i) => this.team.put(this.turns.at(row, i), ir.convert(value, type)));
  }

  /** Applies the rotation of each of `rows` but the last, with the next of them, in one pass. */
  rotate(rows: readonly AffineLike[]): void {
    const { team } = this;
    const turns = rows.slice(0, -1).map((row) => [0, 1].map((i) => team.hold(this.turns.real(row, i))));
    team.updateAll(rows.map((row) => this.matrix.row(row)), this.columns, (values) => {
      const results = values.map(real);
      turns.forEach(([cos, sin], i) => {
        [results[i], results[i + 1]] = rotated({ cos, sin }, results[i], results[i + 1]).map((x) => team.hold(x));
      });
      return results;
    });
  }

  /** Applies the rotations of `rows`, each with the row beneath it. */
  sweep(rows: Span): void {
    const counts = this.matrix.rowStride >= LEAST_GROUPED_SIZE ? [ROTATIONS_AT_ONCE, 1] : [1];
    inRuns(this.team, rows, counts, (run) => this.rotate([...run, plus(run.at(-1)!, 1)]));
  }
}

/** A diagonal `d` and an off-diagonal `e`, which ends with a zero, and the bases that are wanted. */
class Band {
  constructor(readonly team: Team, readonly d: Matrix, readonly e: Matrix, readonly bases: readonly Basis[]) {}

  /** The rotation that turns `(x, y)` onto the first axis, after recording it for `row` of the basis `which`. */
  rotation(x: Expr, y: Expr, which: number, row: AffineLike): Rotation {
    const { team } = this, length = team.hold(ir.sqrt(ir.fma(x, x, ir.mul(y, y))));
    team.code.if(ir.lt(length, 2 ** -480), () => team.set(length, hypot(x, y)));
    const cos = team.hold(ir.select(ir.eq(length, 0), 1, ir.div(x, length))), sin = team.hold(ir.div(y, orOne(length)));
    this.bases[which]?.record(row, { cos, sin, length });
    return { cos, sin, length };
  }

  /** One step on the symmetric tridiagonal block from `low` to `high`. */
  tridiagonalStep(low: Expr, high: Expr): void {
    const { team, d, e } = this, last = plus(high, -1);
    const x = team.hold(ir.sub(d.real(low), wilkinsonShift(d.real(last), e.real(last), d.real(high))));
    const bulge = team.hold(e.real(low));
    team.for([low, high], (k) => {
      const next = plus(k, 1), turn = this.rotation(x, bulge, 0, k);
      team.code.if(ir.gt(k, low), () => team.put(e.at(plus(k, -1)), turn.length));
      const [a, b, c] = [d.real(k), e.real(k), d.real(next)].map((value) => team.hold(value));
      const [left, right] = [rotated(turn, a, b), rotated(turn, b, c)], top = rotated(turn, left[0], right[0]);
      team.put(d.at(k), top[0]);
      team.put(d.at(next), rotated(turn, left[1], right[1])[1]);
      team.set(x, top[1]);
      team.set(bulge, ir.mul(turn.sin, e.real(next)));
      team.put(e.at(next), ir.mul(turn.cos, e.real(next)));
    });
    team.put(e.at(last), x);
  }

  /** One step of Golub and Kahan on the upper bidiagonal block from `low` to `high`. The bases are `u` and then `v`. */
  bidiagonalStep(low: Expr, high: Expr): void {
    const { team, d, e } = this, last = team.index(plus(high, -1));
    const above = ir.select(ir.gt(last, low), e.real(ir.max(ir.sub(last, 1), 0)), 0);
    const squares = (x: Expr, y: Expr): Expr => ir.fma(x, x, ir.mul(y, y));
    const shift = wilkinsonShift(
      squares(d.real(last), above),
      ir.mul(d.real(last), e.real(last)),
      squares(d.real(high), e.real(last)),
    );
    const x = team.hold(ir.sub(ir.mul(d.real(low), d.real(low)), shift)),
      bulge = team.hold(ir.mul(d.real(low), e.real(low)));
    // A rotation from either side moves the bulge past two elements, and makes a new one from a third.
    const pass = (turn: Rotation, first: Expr, second: Matrix, third: Matrix): void => {
      const [moved, kept] = rotated(turn, first, second.real(0));
      team.set(x, moved);
      team.put(second.at(0), kept);
      team.set(bulge, ir.mul(turn.sin, third.real(0)));
      team.put(third.at(0), ir.mul(turn.cos, third.real(0)));
    };
    team.for([low, high], (k) => {
      const next = plus(k, 1), right = this.rotation(x, bulge, 1, k);
      team.code.if(ir.gt(k, low), () => team.put(e.at(plus(k, -1)), right.length));
      pass(right, d.real(k), e.from(k), d.from(next));
      const left = this.rotation(x, bulge, 0, k);
      team.put(d.at(k), left.length);
      pass(left, e.real(k), d.from(next), e.from(next));
    });
    team.put(e.at(last), x);
  }

  /** Clears the bidiagonal's row `row`, whose diagonal element is negligible, with the rows down to `high`. */
  clearRow(row: Expr, high: Expr): void {
    const { team, d, e } = this, stray = team.hold(e.real(row));
    for (const vector of [d, e]) team.put(vector.at(row), 0);
    team.for([plus(row, 1), plus(high, 1)], (k) => {
      const turn = this.rotation(d.real(k), stray, 0, k);
      this.bases[0]?.rotate([k, row]);
      team.put(d.at(k), turn.length);
      team.set(stray, ir.neg(ir.mul(turn.sin, e.real(k))));
      team.put(e.at(k), ir.mul(turn.cos, e.real(k)));
    });
  }

  /** Makes the off-diagonal zero, from its end up, to the relative precision `epsilon`. */
  diagonalize(form: Form, size: number, epsilon: number): void {
    const { team, d, e } = this, { code } = team, high = team.index(size - 1), steps = team.index(0);
    const sizeAt = (vector: Matrix, i: Expr): Expr => ir.abs(vector.real(i));
    code.while(ir.gt(high, 0), () => {
      const low = team.index(high), above = ir.max(ir.sub(low, 1), 0);
      const limit = ir.mul(ir.add(sizeAt(d, above), sizeAt(d, low)), epsilon / 4);
      const floor = form === "bidiagonal"
        ? ir.select(ir.lt(steps, PATIENT_STEPS), ir.constant(SMALLEST_SINGULAR_VALUE, "float64"), ROUNDING)
        : ROUNDING ** 2;
      const isCoupled = ir.and(ir.gt(low, 0), ir.gt(sizeAt(e, above), ir.max(limit, floor)));
      const goesOn = form === "bidiagonal" ? ir.and(isCoupled, ir.gt(sizeAt(d, above), floor)) : isCoupled;
      code.while(goesOn, () => code.assign(low, ir.sub(low, 1)));
      if (form === "bidiagonal") code.if(isCoupled, () => this.clearRow(above, high));
      code.if(ir.gt(low, 0), () => team.put(e.at(above), 0));
      code.assign(steps, ir.add(steps, 1));
      code.if(ir.and(ir.lt(low, high), ir.lt(steps, MAX_STEPS)), () => {
        if (form === "bidiagonal") this.bidiagonalStep(low, high);
        else this.tridiagonalStep(low, high);
        for (const basis of this.bases) basis.sweep([low, high]);
      }, () => {
        // A value that failed to converge is reported as NaN.
        code.if(ir.lt(low, high), () => team.put(d.at(high), NaN));
        code.assign(high, ir.sub(high, 1));
        code.assign(steps, 0);
        team.put(e.at(high), 0);
      });
    });
  }
}

type Form = "tridiagonal" | "bidiagonal";

/** The diagonal that the band of `packed` reduces to, and the first `count` of the bases that do it, by columns. */
function diagonalized(packed: Node, form: Form, count: number): Node[] {
  const [batch, size] = packed.shape, dtype = realOf(packed.dtype);
  const results = [{ shape: [batch, size], dtype }, ...range(count).map(() => identity(packed.shape, dtype))];
  const runs = count ? Math.ceil(size / COLUMNS_IN_TASK) : 1, width = Math.min(size, COLUMNS_IN_TASK);
  const isSeparated = count === 2 && batch === 1 && size >= LEAST_SEPARATED_SIZE;
  const parts = isSeparated ? 2 * runs : runs;
  const [values, ...bases] = scheduled(`${form} QR`, [packed], results, (schedule, [matrices, values, ...bases]) => {
    const copies = [0, 1].map(() => scratch([batch, parts, size], "float64"));
    const turns = bases.map(() => scratch([batch * parts, size, 2], dtype));
    const phase = { name: `${form} QR`, parts, work: size * size * (100 + 4 * count * width), width };
    schedule.phase(phase, (team, item, part) => {
      const [d, e] = copies.map((copy) => copy(item).row(part)), alone = team.alone();
      const lower = form === "tridiagonal" ? matrices(item) : matrices(item).transposed();
      const wide = (i: AffineLike, j: AffineLike): Expr => ir.convert(realPart(lower.get(i, j)), "float64");
      alone.update(d, [0, size], (_, i) => wide(i, i));
      alone.update(e, [0, size - 1], (_, i) => wide(plus(i, 1), i));
      team.put(e.at(size - 1), 0);
      const [own, position] = isSeparated ? unflatten(part, [2, runs]) : [undefined, part];
      const [start, end] = fixedSpan(team, run(position, width, size));
      const shares = bases.map((basis, which) => {
        const last = own ? team.index(ir.select(ir.eq(int(own), which), end, start)) : end;
        return new Basis(team, basis(item), [start, last], turns[which](scaled(item, parts, part)));
      });
      new Band(team, d, e, shares).diagonalize(form, size, epsilonOf(dtype));
      team.code.if(ir.eq(int(part), 0), () => {
        alone.update(values(item), [0, size], (old, i) => ir.convert(d.real(i), real(old).type));
      });
    });
  });
  return [values, ...bases.map((basis) => converted(swapped(basis), packed.dtype))];
}

/**
 * The eigenvalues in no order and, if asked, the adjoint of the eigenvectors, of Hermitian matrices of size 2 or more.
 */
export function qrEigensystem(a: Node, withVectors: boolean): Node[] {
  const [packed, taus] = tridiagonalFactors(a),
    [values, basis] = diagonalized(packed, "tridiagonal", withVectors ? 1 : 0);
  return withVectors ? [values, adjoint(reflected(...asQrReflections(packed, taus), basis))] : [values];
}

/**
 * Singular values with any signs and in no order and, if asked, `u'` and `v'`, of square matrices of size 2 or more.
 */
export function qrSingularSystem(a: Node, withVectors: boolean): Node[] {
  const [packed, left, right] = bidiagonalFactors(a),
    [values, u, v] = diagonalized(packed, "bidiagonal", withVectors ? 2 : 0);
  if (!withVectors) return [values];
  const factors = [
    reflected(packed, left, u),
    reflected(...asQrReflections(adjoint(packed), right), v),
  ];
  return [values, ...factors.map(adjoint)];
}

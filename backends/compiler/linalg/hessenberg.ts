/** The reduction of a square matrix to Hessenberg form, which for a Hermitian matrix is tridiagonal. */
import { clamped, plus } from "../../../core/ir/affine.ts";
import * as ir from "../../../core/ir/build.ts";
import type { Node } from "../../../core/ir/graph.ts";
import { constantValue, selectValue } from "../elements.ts";
import { formula, view } from "../nodes.ts";
import { makeReflection, reflect, unitaryFactor } from "./householder.ts";
import { scratch } from "./matrix.ts";
import { conj, like, mul, mulAdd } from "./scalars.ts";
import { eachColumn, held, scheduled } from "./schedule.ts";
import { identity } from "./stacks.ts";
import { subtractRows } from "./substitution.ts";
import { int, type Span } from "./team.ts";

/** `q' a q` with the reflections of `q` beneath its subdiagonal, and their `tau`s. `a` has at least two rows. */
export function hessenbergFactors(a: Node): Node[] {
  const [batch, size] = a.shape, { dtype } = a;
  return scheduled("Hessenberg", [], [a, { shape: [batch, size - 1], dtype }], (schedule, [matrices, taus]) => {
    const [vectors, overlaps] = [0, 1].map(() => scratch([batch, size], dtype));
    schedule.repeat(size - 1, (turn) => {
      schedule.phase({ name: "Hessenberg reflection", work: 8 * size, width: size }, (team, item) => {
        const j = team.index(turn), span: Span = [plus(j, 1), size], column = matrices(item).column(j);
        team.put(taus(item).at(j), makeReflection(team, column, span));
        team.update(
          vectors(item),
          span,
          (_, i) => selectValue(ir.eq(i, int(span[0])), constantValue(1, dtype), column.get(i)),
        );
      });
      schedule.phase({ name: "Hessenberg rows", parts: size, work: 2 * size, width: size }, (team, item, i) => {
        const j = team.index(turn);
        reflect(team, vectors(item).conjugated(), taus(item).get(j), matrices(item).row(i), [plus(j, 1), size]);
      });
      eachColumn(schedule, "Hessenberg columns", [1, size], 2 * size, (team, item, [from, to]) => {
        const j = team.index(turn),
          rows: Span = [plus(j, 1), size],
          columns = held(team, [ir.max(int(from), int(rows[0])), to]);
        const matrix = matrices(item), v = vectors(item), negated = overlaps(item);
        team.update(negated, columns, (x) => like(x, 0));
        subtractRows(team, negated, matrix, v.conjugated(), rows, columns);
        team.for(rows, (i) => {
          const factor = team.hold(mul(conj(taus(item).get(j)), v.get(i)));
          team.update(matrix.row(i), columns, (x, c) => mulAdd(factor, negated.get(c), x));
        });
      });
    });
  });
}

/** The `q` of {@linkcode hessenbergFactors}. It is that of a QR factorization whose first reflection does nothing. */
export function hessenbergBasis(packed: Node, taus: Node): Node {
  const [batch, size] = packed.shape, { dtype } = packed;
  if (size === 1) return identity(packed.shape, dtype);
  const shifted = view(packed, packed.shape, ([item, i, j]) => [item, i, clamped(plus(j, -1), 0, size - 1)]);
  const padded = formula([batch, size], dtype, [taus], ([item, j], read) => {
    return selectValue(
      ir.eq(int(j), 0),
      constantValue(0, dtype),
      read(taus, [item, clamped(plus(j, -1), 0, size - 2)]),
    );
  });
  return unitaryFactor(shifted, padded, size);
}

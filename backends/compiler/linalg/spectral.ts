/** The Hermitian eigendecomposition and the singular value decomposition, around their iterative cores. */
import { realOf } from "../../../core/dtype.ts";
import * as ir from "../../../core/ir/build.ts";
import type { Node } from "../../../core/ir/graph.ts";
import { real, selectValue } from "../elements.ts";
import { elementwise, formula } from "../nodes.ts";
import { reduced } from "../reductions.ts";
import { qrFactors, reflected, unitaryFactor } from "./householder.ts";
import { eigenRows, orthogonalizedRows } from "./jacobi.ts";
import { conj, like, mul, orOne, over, realPart, signedBy, squared } from "./scalars.ts";
import { scheduled } from "./schedule.ts";
import {
  adjoint,
  alongside,
  corner,
  diagonal,
  extended,
  normalized,
  rowsInOrder,
  swapped,
  upperTriangle,
} from "./stacks.ts";
import { int } from "./team.ts";

/** The stable order that sorts each list of finite `values`. Counting is quadratic, which beside a factorization is little. */
function sortingOrder(values: Node, precedes: typeof ir.lt): Node {
  const size = values.shape[1];
  return scheduled("order", [values], [{ shape: values.shape, dtype: "int32" }], (schedule, [lists, order]) => {
    schedule.phase({ name: "order", parts: size, work: 4 * size, width: 1 }, (team, item, i) => {
      const own = team.hold(lists(item).real(i));
      const rank = team.sum([0, size], "int32", (j) => {
        const other = lists(item).real(j);
        return ir.convert(ir.or(precedes(other, own), ir.and(ir.eq(other, own), ir.lt(j, int(i)))), "int32");
      });
      team.put(order(item).at(real(rank)), int(i));
    });
  })[0];
}

function rowLengths(a: Node): Node {
  const [batch, rows, columns] = a.shape, name = "row lengths";
  return scheduled(name, [a], [{ shape: [batch, rows], dtype: realOf(a.dtype) }], (schedule, [matrices, lengths]) => {
    schedule.phase({ name, parts: rows, work: 4 * columns, width: columns }, (team, item, i) => {
      team.put(lengths(item).at(i), team.length(matrices(item).row(i), [0, columns]));
    });
  })[0];
}

/** The Hermitian matrices that the lower triangles of `a` define. */
export function hermitian(a: Node): Node {
  return formula(a.shape, a.dtype, [a], ([item, i, j], read) => {
    const own = read(a, [item, i, j]),
      offDiagonal = selectValue(ir.gt(int(i), int(j)), own, conj(read(a, [item, j, i])));
    return selectValue(ir.eq(int(i), int(j)), like(own, realPart(own)), offDiagonal);
  });
}

/** The eigenvalues, and the adjoint of the eigenvectors, in no order. */
function jacobiEigensystem(a: Node): Node[] {
  const dtype = realOf(a.dtype), [images, rows] = eigenRows(a);
  const overlaps = reduced(elementwise(dtype, [images, rows], (x, y) => realPart(mul(x, conj(y)))), [2], "add");
  const squares = reduced(elementwise(dtype, [rows], squared), [2], "add");
  return [
    alongside(overlaps, squares, (x, square) => over(x, real(square))),
    alongside(rows, squares, (x, square) => over(x, ir.sqrt(real(square)))),
  ];
}

/** The ascending eigenvalues, and if asked the eigenvectors, of the matrices that the lower triangles of `a` define. */
export function hermitianEigensystem(a: Node, withVectors: boolean): Node[] {
  const { matrix, rescaled, checked } = normalized(hermitian(a));
  const [values, rows] = jacobiEigensystem(matrix), order = sortingOrder(values, ir.lt);
  const sorted = rescaled(rowsInOrder(values, order));
  return withVectors ? [sorted, checked(adjoint(rowsInOrder(rows, order)))] : [sorted];
}

/** Unit `rows` made exactly orthonormal, in order. Any that are zero or mere rounding complete the basis. */
function orthonormalized(rows: Node): Node {
  const [packed, taus] = qrFactors(swapped(rows));
  const basis = swapped(unitaryFactor(packed, taus, rows.shape[1]));
  return alongside(basis, diagonal(packed), (x, projection) => signedBy(x, realPart(projection)));
}

/** `s` and, if asked, `u` and `vh`, for square matrices. */
function jacobiSingularSystem(a: Node, withVectors: boolean): Node[] {
  const [rows, rotations] = orthogonalizedRows(a, withVectors);
  const lengths = rowLengths(rows), order = sortingOrder(lengths, ir.gt), values = rowsInOrder(lengths, order);
  if (!withVectors) return [values];
  const directions = alongside(rowsInOrder(rows, order), values, (x, length) => over(x, orOne(real(length))));
  return [values, adjoint(rowsInOrder(rotations, order)), orthonormalized(directions)];
}

/** The descending singular values and, unless `vectors` is "none", `u` and `vh`. No axis of `a` is empty. */
export function singularSystem(a: Node, vectors: "none" | "thin" | "full"): Node[] {
  const [batch, m, n] = a.shape;
  if (m < n) {
    const [values, ...factors] = singularSystem(adjoint(a), vectors);
    return [values, ...factors.reverse().map(adjoint)];
  }
  const { matrix, rescaled, checked } = normalized(a);
  // A QR factorization makes the matrix square, and also saves a few sweeps on one that is not small.
  const [packed, taus] = m > n || n > 16 ? qrFactors(matrix) : [];
  const [values, left, right] = jacobiSingularSystem(
    packed ? upperTriangle(corner(packed, n, n)) : matrix,
    vectors !== "none",
  );
  if (vectors === "none") return [rescaled(values)];
  const u = packed ? reflected(packed, taus, extended(left, [batch, m, vectors === "full" ? m : n]), "product") : left;
  return [rescaled(values), checked(u), checked(right)];
}

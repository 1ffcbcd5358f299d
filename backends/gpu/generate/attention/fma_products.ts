/**
 * Attention's products with `fma`, in float32. Shared memory is too small to keep the operands, so each product reads
 * its own from global memory, a slab at a time.
 */
import { affine, type AffineLike, plus, scaled } from "../../../../compiler/ir/affine.ts";
import * as ir from "../../../../compiler/ir/build.ts";
import type { Axis, Expr, Load } from "../../../../compiler/ir/expr.ts";
import type { Attention } from "../../../../compiler/ir/program.ts";
import { range } from "../../../../core/shape.ts";
import { inRows, type Memory, type Place } from "../../ir.ts";
import { bitField, exprOf, type LaunchBuilder, placeIn } from "../builder.ts";
import {
  type Block,
  type Join,
  joined,
  type Matrix,
  type Operands,
  type Products,
  type Result,
  zeros,
} from "./products.ts";
import type { Sweep } from "./sweep.ts";

/** The threads that share a row. */
const LANES = 8;
/** The sets of such threads in a workgroup. */
const CREWS = 16;
/** The threads of a workgroup. */
export const FMA_THREADS = LANES * CREWS;
/** The shared memory that it needs at most. */
export const FMA_SHARED_BYTES = 28 * 1024;
/** The most terms of a sum that one slab has. */
const DEPTH = 16;

/** An array with features, from the position `first` along `axis` on. */
interface Part {
  readonly sweep: Sweep;
  readonly array: Load;
  readonly axis: Axis;
  readonly first: AffineLike;
}

/** `rows` rows of `width` vectors in shared memory, and where each vector is. */
interface Slab {
  readonly rows: number;
  readonly width: number;
  at(row: AffineLike, vector: AffineLike): Place;
}

/**
 * The products of any device with enough shared memory. That is `DEPTH` lines of vectors of four, laid out so that what a
 * thread reads lies at the same few positions in every line.
 */
export class FmaProducts implements Products<Part, Part> {
  readonly block = 64;
  readonly ownCount = 4 * CREWS;
  readonly teamRows = this.ownCount;
  readonly teamStart = 0;
  readonly rows: readonly AffineLike[];
  readonly isLeader: Expr;
  readonly featuresInThread: number;
  readonly #lane: Expr;
  readonly #crew: Expr;
  readonly #lines: Memory;
  #partials: Memory | undefined;

  constructor(readonly code: LaunchBuilder, readonly step: Attention) {
    // Where neighbouring threads read the same vector, on both sides of a product, shared memory serves twice as many.
    this.#lane = code.let(bitField(code.thread, 2, LANES));
    this.#crew = code.let(scaled(bitField(code.thread, 2 * LANES), 2, bitField(code.thread, 1, 2)));
    this.rows = range(4).map((i) => plus(this.#crew, CREWS * i));
    this.isLeader = ir.eq(this.#lane, 0);
    this.featuresInThread = 4 * Math.ceil(step.feature.size / (4 * LANES));
    // A line has a part of the weights and a row of features. Two more vectors spread the lines over the banks.
    const pitch = this.block + LANES * this.featuresInThread / 4 + 2;
    this.#lines = code.allocate("shared", 16 * DEPTH * pitch, pitch);
  }

  column(j: number): AffineLike {
    return plus(this.#lane, LANES * j);
  }

  #vector(line: AffineLike, position: AffineLike, memory: Memory = this.#lines): Place {
    return placeIn({ memory, element: "float32" }, scaled(scaled(line, memory.pitch!, position), 4));
  }

  #read(slab: Slab, row: AffineLike, vector: AffineLike): Expr[] {
    return this.code.loadVector(slab.at(row, vector), 4);
  }

  /** The slab whose rows run along the lines from the position `start` on, `CREWS` to each. */
  #uprightSlab(start: number, rows: number, width: number): Slab {
    const at = (row: AffineLike, vector: AffineLike): Place => {
      const [band, inBand] = inRows(affine(row), CREWS);
      return this.#vector(scaled(band, width, vector), plus(inBand, start));
    };
    return { rows, width, at };
  }

  /** Loads this thread's share of `slab`, which has `part` from `firstFeature` on. Gives the vectors and their places. */
  #fetch(slab: Slab, { sweep, array, axis, first }: Part, firstFeature: AffineLike): [Place, Expr[]][] {
    const { code, step: { feature } } = this;
    const across = Math.min(slab.width, LANES);
    const down = code.threads / across;
    const band = bitField(code.thread, CREWS * across, down / CREWS);
    const firstRow = scaled(band, CREWS, bitField(code.thread, across, CREWS));
    return range(slab.rows / down).flatMap((i) => {
      const row = plus(firstRow, i * down);
      const position = exprOf(plus(first, row));
      const scope = sweep.scope.child().bind(axis, sweep.clamped(axis, position));
      return range(slab.width / across).map((j): [Place, Expr[]] => {
        const vector = plus(bitField(code.thread, 1, across), j * across);
        const start = exprOf(scaled(vector, 4, firstFeature));
        // The sums of surplus features are never stored, but a surplus row must add nothing even if the last is infinite.
        const inside = 4 * across * (j + 1) > feature.size ? ir.min(start, feature.size - 4) : start;
        const loaded = code.loadVector(scope.child().bind(feature, inside).place(array), 4);
        const values = sweep.isRagged(axis) ? loaded.map((x) => ir.select(ir.lt(position, axis.size), x, 0)) : loaded;
        return [slab.at(row, vector), values];
      });
    });
  }

  /**
   * Calls `multiply` for every `depth` terms of a sum of `length`, with what `fetch` gives for them in shared memory.
   * Each turn fetches the next slabs while it multiplies. `prepare` may write to the rest of shared memory.
   */
  #inSlabs(
    { length, depth }: { length: number; depth: number },
    fetch: (firstTerm: Expr) => [Place, Expr[]][],
    prepare: () => void,
    multiply: (firstTerm: Expr) => void,
  ): void {
    const { code } = this;
    const fetched = fetch(exprOf(0)).map(([place, values]) => ({ place, registers: values.map((x) => code.var(x)) }));
    prepare();
    code.for(0, length, depth, (firstTerm) => {
      for (const { place, registers } of fetched) code.storeVector(place, registers);
      code.barrier();
      const next = code.let(ir.add(firstTerm, depth));
      code.if(ir.lt(next, length), () => {
        fetch(next).forEach(([, values], i) => values.forEach((x, j) => code.assign(fetched[i].registers[j], x)));
      });
      multiply(firstTerm);
      code.barrier();
    }, true);
  }

  run(sweep: Sweep, operands: Operands, visit: (own: readonly Part[], block: Block<Part>) => void): void {
    const own = operands.own.map((array) => ({ sweep, array, axis: sweep.own, first: sweep.firstOwn }));
    const axis = sweep.visited;
    this.code.for(...sweep.bounds(), this.block, (first) => {
      const tiles = operands.visited.map((array) => ({ sweep, array, axis, first }));
      const statistic = (which: number): Expr[] =>
        range(this.block / LANES).map((j) =>
          sweep.scope.child().bind(axis, sweep.clamped(axis, plus(first, this.column(j))))
            .value(operands.statistics![which])
        );
      visit(own, { first, tiles, statistic, prefetch: () => {} });
    }, true);
  }

  dots(own: Part, visited: Part): Matrix {
    const { code, ownCount, block, step: { feature } } = this;
    const sums = zeros(this, block / LANES);
    const width = Math.min(feature.size & -feature.size, DEPTH) / 4;
    const left = this.#uprightSlab(0, ownCount, width);
    const right = this.#uprightSlab(CREWS, block, width);
    const fetch = (
      first: Expr,
    ): [Place, Expr[]][] => [...this.#fetch(left, own, first), ...this.#fetch(right, visited, first)];
    this.#inSlabs({ length: feature.size, depth: 4 * width }, fetch, () => {}, () => {
      range(width).forEach((vector) => {
        const lhs = this.rows.map((row) => this.#read(left, row, vector));
        for (const j of range(block / LANES)) {
          const rhs = this.#read(right, this.column(j), vector);
          sums.forEach((row, i) => code.assign(row[j], plusProducts(row[j], lhs[i], rhs)));
        }
      });
    });
    return sums;
  }

  mix(sums: Matrix, weights: Matrix<Expr>, visited: Part): void {
    const { code, block } = this;
    const width = LANES * this.featuresInThread / 4;
    const slab: Slab = { rows: DEPTH, width, at: (row, vector) => this.#vector(row, plus(block, vector)) };
    const fetch = (first: Expr): [Place, Expr[]][] =>
      this.#fetch(slab, { ...visited, first: plus(visited.first, first) }, 0);
    // A vector has a crew's four weights of one term.
    const publish = (): void =>
      range(block / LANES).forEach((j) => {
        const [turn, line] = inRows(affine(this.column(j)), DEPTH);
        code.storeVector(this.#vector(line, scaled(turn, CREWS, this.#crew)), weights.map((row) => row[j]));
      });
    this.#inSlabs({ length: block, depth: DEPTH }, fetch, publish, (firstTerm) => {
      const position = code.let(scaled(bitField(firstTerm, DEPTH), CREWS, this.#crew));
      range(DEPTH / 4).forEach((quad) => {
        const terms = range(4).map((k) => scaled(quad, 4, k));
        const lhs = terms.map((k) => code.loadVector(this.#vector(k, position), 4));
        for (const vector of range(width / LANES)) {
          const rhs = terms.map((k) => this.#read(slab, k, this.column(vector)));
          sums.forEach((row, i) =>
            row.slice(4 * vector, 4 * vector + 4).forEach((sum, j) =>
              code.assign(sum, plusProducts(sum, lhs.map((x) => x[i]), rhs.map((x) => x[j])))
            )
          );
        }
      });
    });
  }

  finish(): void {}

  /** A product must lie between two calls, since its barriers keep them apart. */
  acrossRows(values: readonly Expr[], join: Join): Expr[] {
    const { code } = this;
    const memory = this.#partials ??= code.allocate("shared", 16 * LANES * (CREWS + 2), CREWS + 2);
    code.storeVector(this.#vector(this.#lane, this.#crew, memory), values);
    code.barrier();
    const columns = range(LANES).map((lane) => code.loadVector(this.#vector(lane, this.#crew, memory), 4));
    return values.map((_, i) => code.let(joined(columns.map((column) => column[i]), join)));
  }

  store(sweep: Sweep, results: readonly Result[]): void {
    const { code, step: { feature } } = this;
    sweep.eachOwn((scope, i) => {
      for (const { array, sums, factor } of results) {
        const multiplier = factor(i);
        for (const vector of range(this.featuresInThread / 4)) {
          const start = exprOf(scaled(this.column(vector), 4));
          const values = sums[i].slice(4 * vector, 4 * vector + 4).map((sum) => ir.mul(sum, multiplier));
          code.when([4 * LANES * (vector + 1) > feature.size ? ir.lt(start, feature.size) : undefined], () => {
            code.storeVector(scope.child().bind(feature, start).place(array), values);
          });
        }
      }
    });
  }
}

/** `sum` plus the dot product of `lhs` and `rhs`. One assignment for several products keeps the code short. */
function plusProducts(sum: Expr, lhs: readonly Expr[], rhs: readonly Expr[]): Expr {
  return lhs.reduce((total, x, k) => ir.fma(x, rhs[k], total), sum);
}

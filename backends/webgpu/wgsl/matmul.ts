/**
 * Matrix products, tiled in workgroup memory. Each operand is fetched four elements at a time along whichever axis
 * is contiguous, one tile ahead of its use. Threads multiply 4 by 4 blocks, which either orientation gives in four
 * reads.
 */
import { affine, flattenAxes, plus, scaled } from "../../../core/ir/affine.ts";
import * as ir from "../../../core/ir/build.ts";
import type { Axis, Expr } from "../../../core/ir/expr.ts";
import { newAxis, newBuffer, reduce, withExpressionTable } from "../../../core/ir/intern.ts";
import type { Kernel, Matmul, Store } from "../../../core/ir/program.ts";
import { reachable, storeOperands, Substitution } from "../../../core/ir/walk.ts";
import type { Capabilities } from "../adapter.ts";
import { elementsAlong, pointsOf } from "./access.ts";
import { kernelLaunch } from "./kernel.ts";
import { type Launch, range, type ScratchSource, Shader } from "./shader.ts";
import { writeStores } from "./stores.ts";
import { chooseTiling, threadsOf, type Tiling } from "./tiling.ts";
import { Values } from "./values.ts";

/** Up to this many multiplications, a plain reduction is as fast as tiles and compiles much sooner. */
const UNTILED_WORK = 2 ** 17;
/** The most operations that the unrolled epilogues of one thread may have. */
const UNROLLED_EPILOGUE = 1500;

/** The kernel that runs the stores of `matmul` with the sum of `term` over `axis` as the product. */
function finishingKernel({ batch, m, n, product, stores }: Matmul, axis: Axis, term: () => Expr): Kernel {
  return withExpressionTable(() => {
    const inner = [axis].filter(({ size }) => size > 1);
    const summed = new Substitution(new Map([[product, affine(reduce("add", inner, term()))]]));
    const rewritten = ({ address, value, guard, ...rest }: Store): Store => (
      { ...rest, address: summed.affine(address), value: summed.expr(value), guard: guard && summed.expr(guard) }
    );
    const axes = [batch, m, n].filter(({ size }) => size > 1);
    return { kind: "kernel", axes, inner, stores: stores.map(rewritten), collisions: [] };
  });
}

/** `matmul` as a kernel with one reduction. */
export function asKernel(matmul: Matmul): Kernel {
  return finishingKernel(matmul, matmul.k, () => ir.mul(matmul.lhs, matmul.rhs));
}

/** Whether the product is that of a matrix with its own transpose. */
function isSymmetric({ m, n, lhs, rhs }: Matmul): boolean {
  return m.size === n.size && withExpressionTable(() => {
    const renamed = new Substitution(new Map([[n, affine(m)]]));
    return renamed.expr(lhs) === renamed.expr(rhs);
  });
}

/** One operand's tile: vectors in the workgroup array `tiles`, a line of `extent / 4` for each value of `k`. */
class Operand {
  /** The words that it takes. The padding keeps writes out of each other's banks. */
  readonly length: number;
  readonly #line: number;
  readonly #isAlongK: boolean;
  #fetched: string[] = [];

  constructor(
    readonly shader: Shader,
    readonly expr: Expr,
    readonly outer: Axis,
    readonly k: Axis,
    readonly extent: number,
    readonly depth: number,
    readonly offset: number,
  ) {
    this.#isAlongK = elementsAlong([expr], k) > elementsAlong([expr], outer);
    this.#line = extent / 4 + Number(this.#isAlongK);
    this.length = depth * this.#line;
  }

  /** Calls `visit` with the place in the tile of each vector that this thread fetches. */
  #eachVector(visit: (i: number, outer: string, k: string) => void): void {
    const { shader, extent, depth } = this, count = extent * depth / 4;
    const across = (this.#isAlongK ? depth : extent) / 4;
    for (const i of range(Math.ceil(count / shader.threads))) {
      const at = `(thread + ${i * shader.threads})`;
      const along = `(${at} & ${across - 1}) * 4`, other = `(${at} >> ${Math.log2(across)}u)`;
      shader.when([count < shader.threads ? `thread < ${count}` : undefined], () => {
        visit(i, ...this.#isAlongK ? [other, along] as const : [along, other] as const);
      });
    }
  }

  /** Declares the registers that hold a tile on its way. */
  begin(): void {
    const count = Math.ceil(this.extent * this.depth / 4 / this.shader.threads);
    this.#fetched = range(count).map(() => this.shader.var("vec4f()"));
  }

  /** Loads the tile that starts at `firstOuter` and `firstK`, which is inside the operand. */
  fetch(scope: Values, firstOuter: string, firstK: string): void {
    const { shader, outer, k, expr } = this, along = this.#isAlongK ? k : outer;
    const isRagged = (axis: Axis): boolean => axis.size % (axis === k ? this.depth : this.extent) !== 0;
    this.#eachVector((i, outerPlace, kPlace) => {
      const starts = new Map([[outer, shader.let(`${firstOuter} + ${outerPlace}`)], [
        k,
        shader.let(`${firstK} + ${kPlace}`),
      ]]);
      const place = (axis: Axis, lane: number): string => `${starts.get(axis)}${axis === along ? ` + ${lane}` : ""}`;
      // Places past an edge repeat the last one. Along k they count as zero; the other outputs are never stored.
      const at = (lane: number, width: number): Values => {
        const values = scope.child();
        for (const axis of [outer, k]) {
          const last = axis.size - (axis === along ? width : 1);
          values.bind(axis, shader.let(isRagged(axis) ? `min(${place(axis, lane)}, ${last})` : place(axis, lane)));
        }
        return values;
      };
      const members = along.size % 4 === 0 ? at(0, 4).run(along, 4) : range(4).map((lane) => at(lane, 1));
      const parts = members.map((member, lane) =>
        isRagged(k) ? `select(0.0, ${member.of(expr)}, (${place(k, lane)} < ${k.size}))` : member.of(expr)
      );
      shader.line(`${this.#fetched[i]} = vec4f(${parts.join(", ")});`);
    });
  }

  /** Puts the fetched tile in workgroup memory. */
  publish(): void {
    this.#eachVector((i, outer, k) => {
      const line = this.#isAlongK ? `(${outer} & 3) * ${this.depth / 4} + ((${k}) >> 2u)` : k;
      this.shader.line(`tiles[${this.offset} + (${line}) * ${this.#line} + ((${outer}) >> 2u)] = ${this.#fetched[i]};`);
    });
  }

  /** Reads the 4 by 4 block at `quad` along k and `block` along the other axis, and gives its elements. */
  read(quad: string, block: string): (outer: number, k: number) => string {
    const vectors = range(4).map((i) => {
      const line = this.#isAlongK ? `${i * this.depth / 4} + ${quad}` : `${quad} * 4 + ${i}`;
      return this.shader.let(`tiles[${this.offset} + (${line}) * ${this.#line} + ${block}]`);
    });
    return (outer, k) => this.#isAlongK ? `${vectors[outer]}[${k}]` : `${vectors[k]}[${outer}]`;
  }
}

/** Four neighbouring outputs of one row. */
interface Output {
  readonly row: string;
  readonly column: string;
  readonly sums: string;
}

function writeEpilogue(scope: Values, { m, n, product, stores }: Matmul, outputs: readonly Output[]): void {
  const { shader } = scope;
  const write = ({ row, column, sums }: Output): void => {
    const isWhole = n.size % 4 === 0;
    for (const lane of range(isWhole ? 1 : 4)) {
      shader.when([`${row} < ${m.size}`, `${column} + ${lane} < ${n.size}`], () => {
        const members = scope.child().bind(m, shader.let(row)).bind(n, shader.let(`${column} + ${lane}`)).run(
          n,
          isWhole ? 4 : 1,
        );
        writeStores(members.map((member, i) => member.bind(product, `${sums}[${lane + i}]`)), stores);
      });
    }
  };
  const operations = 4 * outputs.length * reachable(stores.flatMap(storeOperands)).length;
  if (operations <= UNROLLED_EPILOGUE && !shader.capabilities.isSoftware) return outputs.forEach(write);
  const [rows, columns, sums] = (["row", "column", "sums"] as const).map((part) =>
    shader.var(`array(${outputs.map((output) => output[part]).join(", ")})`)
  );
  shader.count(0, outputs.length, 1, (i) => {
    write({
      row: shader.let(`${rows}[${i}]`),
      column: shader.let(`${columns}[${i}]`),
      sums: shader.let(`${sums}[${i}]`),
    });
  });
}

/** Adds the `sums` of the other slices into those of slice 0, by way of `tiles`. Gives the vectors that this takes. */
function mergeSlices(shader: Shader, sums: readonly string[], slices: number): number {
  const { threads } = shader, perSlice = threads / slices, atOnce = 2;
  for (let start = 0; start < sums.length && slices > 1; start += atOnce) {
    const batch = sums.slice(start, start + atOnce);
    batch.forEach((sum, i) => shader.line(`tiles[${i * threads} + thread] = ${sum};`));
    shader.line("workgroupBarrier();");
    shader.when([`thread < ${perSlice}`], () =>
      batch.forEach((sum, i) => {
        shader.line(
          `${sum} += ${
            range(slices).slice(1).map((s) => `tiles[${i * threads + s * perSlice} + thread]`).join(" + ")
          };`,
        );
      }));
    shader.line("workgroupBarrier();");
  }
  return slices > 1 ? atOnce * threads : 0;
}

/** The tiled shader. `split` numbers the workgroups that share a tile, and the stores may depend on it. */
function tiledLaunch(matmul: Matmul, split: Axis, tiling: Tiling, capabilities: Capabilities): Launch {
  const { batch, m, n, k } = matmul, { rows, columns, depth, threadRows, threadColumns, slices } = tiling;
  const shader = new Shader(capabilities, threadsOf(tiling));
  const [tileRow, tileColumn] = [newAxis(Math.ceil(m.size / rows)), newAxis(Math.ceil(n.size / columns))];
  const grid = [batch, split, tileRow, tileColumn], scope = new Values(shader).bindPoint(grid, "group");
  const firstRow = shader.let(`${scope.of(tileRow)} * ${rows}`),
    firstColumn = shader.let(`${scope.of(tileColumn)} * ${columns}`);
  // Of a symmetric product, only the tiles from the diagonal on are computed, and those beyond it are stored twice.
  const isMirrored = rows >= columns && pointsOf(grid) >= 256 && tileRow.size > 2 && isSymmetric(matmul);
  shader.line(`if (group >= ${pointsOf(grid)}${isMirrored ? ` || ${firstColumn} < ${firstRow}` : ""}) { return; }`);

  const down = rows / threadRows, across = columns / threadColumns;
  const x = shader.let(`thread & ${across - 1}`), y = shader.let(`(thread >> ${Math.log2(across)}u) & ${down - 1}`);
  const firstQuad = shader.let(`(thread >> ${Math.log2(down * across)}u) * ${depth / 4 / slices}`);
  const rowBlocks = range(threadRows / 4).map((i) => `(${y} + ${i * down})`);
  const columnBlocks = range(threadColumns / 4).map((j) => `(${x} + ${j * across})`);
  const blocks = rowBlocks.flatMap((_, i) =>
    columnBlocks.map((_, j) => ({ i, j, sums: range(4).map(() => shader.var("vec4f()")) }))
  );

  const lhs = new Operand(shader, matmul.lhs, m, k, rows, depth, 0);
  const rhs = new Operand(shader, matmul.rhs, n, k, columns, depth, lhs.length);
  const fetch = (firstK: string): void => {
    lhs.fetch(scope, firstRow, firstK);
    rhs.fetch(scope, firstColumn, firstK);
  };
  const turns = Math.ceil(k.size / depth), share = Math.ceil(turns / split.size) * depth;
  const start = shader.let(`${scope.of(split)} * ${share}`),
    end = shader.let(`min(${start} + ${share}, ${turns * depth})`);
  for (const operand of [lhs, rhs]) operand.begin();
  fetch(start);
  shader.count(start, end, depth, (firstK) => {
    for (const operand of [lhs, rhs]) operand.publish();
    shader.line("workgroupBarrier();");
    if (turns > 1) fetch(shader.let(`min(${firstK} + ${depth}, ${(turns - 1) * depth})`));
    for (const q of range(depth / 4 / slices)) {
      const quad = `(${firstQuad} + ${q})`;
      const a = rowBlocks.map((block) => lhs.read(quad, block)), b = columnBlocks.map((block) => rhs.read(quad, block));
      for (const step of range(4)) {
        const lines = b.map((element) => shader.let(`vec4f(${range(4).map((c) => element(c, step)).join(", ")})`));
        for (const { i, j, sums } of blocks) {
          sums.forEach((sum, r) => shader.line(`${sum} = fma(vec4f(${a[i](r, step)}), ${lines[j]}, ${sum});`));
        }
      }
    }
    shader.line("workgroupBarrier();");
  });
  const merging = mergeSlices(shader, blocks.flatMap(({ sums }) => sums), slices);
  shader.declare(`var<workgroup> tiles: array<vec4f, ${Math.max(lhs.length + rhs.length, merging)}>;`);

  const outputs = (isTransposed: boolean): Output[] =>
    blocks.flatMap(({ i, j, sums }) => {
      const row = `${firstRow} + ${rowBlocks[i]} * 4`, column = `${firstColumn} + ${columnBlocks[j]} * 4`;
      return range(4).map((r) =>
        isTransposed
          ? { row: `${column} + ${r}`, column: row, sums: `vec4f(${sums.map((sum) => `${sum}[${r}]`).join(", ")})` }
          : { row: `${row} + ${r}`, column, sums: sums[r] }
      );
    });
  shader.when([slices > 1 ? `thread < ${down * across}` : undefined], () => {
    writeEpilogue(scope, matmul, outputs(false));
    if (isMirrored) {
      shader.when([`${firstColumn} >= ${firstRow} + ${rows}`], () => writeEpilogue(scope, matmul, outputs(true)));
    }
  });
  // A multiplication in a tile costs about a quarter of what an operation in a kernel does.
  return shader.finish("matmul", pointsOf(grid), pointsOf([batch, m, n, k]) / 4);
}

/** The shaders for `matmul`, in order, in a program whose slots have the sizes `slots`. */
export function matmulLaunches(
  matmul: Matmul,
  slots: readonly number[],
  capabilities: Capabilities,
  scratch: ScratchSource,
): Launch[] {
  const { batch, m, n, k, product } = matmul, outputs = pointsOf([batch, m, n]);
  if (outputs * k.size <= UNTILED_WORK) return [kernelLaunch(asKernel(matmul), slots, capabilities)];
  const tiling = chooseTiling(matmul, capabilities), turns = Math.ceil(k.size / tiling.depth);
  // Rounding a share up may leave the last workgroups nothing to do.
  const split = newAxis(Math.ceil(turns / Math.ceil(turns / tiling.splits)));
  if (split.size === 1) return [tiledLaunch(matmul, split, tiling, capabilities)];
  const buffer = newBuffer("float32", split.size * outputs);
  buffer.slot = scratch(4 * buffer.length);
  const address = plus(scaled(split, outputs), flattenAxes([batch, m, n]));
  return [
    tiledLaunch({ ...matmul, stores: [{ buffer, address, value: product, axes: [] }] }, split, tiling, capabilities),
    kernelLaunch(finishingKernel(matmul, split, () => ir.load(buffer, address)), slots, capabilities),
  ];
}

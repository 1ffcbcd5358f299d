/** Chooses the order in which an einsum multiplies its operands, two at a time. */
import { sizeOf } from "../core/shape.ts";

/** The names of an operand's axes. */
export type Labels = readonly string[];

/** For each step, the positions of the operands that it takes from the list. Its result goes on the end. */
export type ContractionPath = number[][];

/** Up to this many operands, every order is tried; that takes 3 ** n steps. */
const EXHAUSTIVE_LIMIT = 9;

/** The labels of the product of `taken` that `others` or the `output` still need. */
export function survivors(taken: readonly Labels[], others: readonly Labels[], output: Labels): string[] {
  const needed = new Set([...others.flat(), ...output]);
  return [...new Set(taken.flat())].filter((label) => needed.has(label));
}

/** The number of positions that the distinct `labels` span. */
export function volume(labels: Labels, sizes: ReadonlyMap<string, number>): number {
  return sizeOf([...new Set(labels)].map((label) => sizes.get(label)!));
}

/** The order with the fewest multiplications, by dynamic programming over subsets of the operands. */
function cheapestPath(terms: readonly Labels[], output: Labels, sizes: ReadonlyMap<string, number>): ContractionPath {
  const best: { cost: number; labels: Labels; part: number }[] = [], all = 2 ** terms.length - 1;
  for (let set = 1; set <= all; set++) {
    const labels = survivors(terms.filter((_, i) => set >> i & 1), terms.filter((_, i) => ~set >> i & 1), output);
    best[set] = { cost: set & set - 1 ? Infinity : 0, labels, part: 0 };
    for (let part = set - 1 & set; part > (set ^ part); part = part - 1 & set) {
      const left = best[set ^ part], right = best[part];
      const cost = left.cost + right.cost + volume([...left.labels, ...right.labels], sizes);
      if (cost < best[set].cost) best[set] = { cost, labels, part };
    }
  }
  const path: ContractionPath = [];
  let live = terms.map((_, i) => 1 << i);
  const unfold = (set: number): void => {
    const { part } = best[set], halves = [set ^ part, part];
    if (part === 0) return;
    halves.forEach(unfold);
    path.push(halves.map((half) => live.indexOf(half)));
    live = [...live.filter((each) => !halves.includes(each)), set];
  };
  unfold(all);
  return path;
}

/** At each step, the pair whose product frees the most memory, preferring pairs that share an axis. */
function greedyPath(terms: readonly Labels[], output: Labels, sizes: ReadonlyMap<string, number>): ContractionPath {
  if (terms.length <= EXHAUSTIVE_LIMIT) return cheapestPath(terms, output, sizes);
  const uses = new Map<string, number>();
  for (const label of [...terms, output].flatMap((term) => [...new Set(term)])) {
    uses.set(label, (uses.get(label) ?? 0) + 1);
  }
  let best = { pair: [0, 1], growth: Infinity };
  for (const [j, right] of terms.entries()) {
    for (const [i, left] of terms.slice(0, j).entries()) {
      if (!left.some((label) => right.includes(label))) continue;
      const kept = [...left, ...right].filter((label) =>
        uses.get(label)! > Number(left.includes(label)) + Number(right.includes(label))
      );
      const growth = volume(kept, sizes) - volume(left, sizes) - volume(right, sizes);
      if (growth < best.growth) best = { pair: [i, j], growth };
    }
  }
  const others = terms.filter((_, i) => !best.pair.includes(i));
  return [
    best.pair,
    ...greedyPath([...others, survivors(best.pair.map((i) => terms[i]), others, output)], output, sizes),
  ];
}

/** A cheap order for multiplying `terms` into `output`: the cheapest for a few operands, and a greedy one for many. */
export function contractionPath(
  terms: readonly Labels[],
  output: Labels,
  sizes: ReadonlyMap<string, number>,
): ContractionPath {
  return terms.length === 1 ? [[0]] : greedyPath(terms, output, sizes);
}

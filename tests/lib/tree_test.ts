import { assert, assertEquals, assertThrows } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { grad, jit, numpy as np, tree, vmap } from "../../mod.ts";
import { assertClose } from "../support/arrays.ts";

describe("trees", () => {
  const nested = { b: [1, null, { z: 2 }], a: 3, c: undefined };

  it("flatten by sorted key and come back whole", () => {
    const [leaves, structure] = tree.flatten(nested);
    assertEquals(leaves, [3, 1, 2]);
    assertEquals(String(structure), "{a: *, b: [*, null, {z: *}], c: null}");
    assertEquals(tree.unflatten(structure, leaves), nested);
    assert(structure.equals(tree.structure({ ...nested, c: null })) && !structure.equals(tree.structure([1, 2, 3])));
    assertEquals(tree.leavesWithPath(nested), [[["a"], 3], [["b", 0], 1], [["b", 2, "z"], 2]]);
    assertThrows(() => tree.unflatten(structure, [1]), RangeError, "3 leaves");
  });

  it("keep keys such as __proto__ as data", () => {
    const mapped = tree.map((x) => x + 1, JSON.parse('{"__proto__": {"admin": 1}, "constructor": 2}'));
    assertEquals(JSON.stringify(mapped), '{"__proto__":{"admin":2},"constructor":3}');
    assertEquals(mapped.admin, undefined);
  });

  it("map over several trees, of which the first may be a prefix", () => {
    assertEquals(tree.map((n, part) => [n, part], { a: 1 }, { a: [2] }), { a: [1, [2]] });
    assertEquals(tree.map((list) => list.length, { a: [1, 2] }, { isLeaf: Array.isArray }), { a: 2 });
    assertEquals(tree.mapWithPath((path, x) => `${path}=${x}`, { a: [1] }), { a: ["a,0=1"] });
    assertThrows(
      () => tree.map((x) => x, { a: [1, 2] }, { a: [1] }),
      TypeError,
      "trees[0].a is [*, *], but trees[1].a",
    );
  });

  it("reduce, broadcast and transpose", () => {
    const join = (a, b) => `(${a}${b})`;
    assertEquals([tree.reduce(join, nested), tree.reduce(join, [1], 0)], ["((31)2)", "(01)"]);
    assertEquals(tree.reduceAssociative(join, [1, 2, 3, 4]), "((12)(34))");
    assertThrows(() => tree.reduce(join, null), TypeError, "initializer");
    assertEquals([tree.all([1, np.array(true)]), tree.all([1, np.array(false)])], [true, false]);
    assertEquals(tree.broadcast([1, 2], [{ a: 0, b: 0 }, 0]), [{ a: 1, b: 1 }, 2]);
    const rows = [{ a: 1, b: 2 }, { a: 3, b: 4 }];
    assertEquals(tree.transpose(tree.structure([0, 0]), null, rows), { a: [1, 3], b: [2, 4] });
  });

  it("refuse cycles", () => {
    const cycle = {};
    cycle.self = cycle;
    assertThrows(() => tree.leaves(cycle), RangeError, "cycle");
  });

  it("keep the names of a named tuple through transforms", () => {
    assertClose(jit(vmap((a) => np.linalg.slogdet(a)))(np.full([1, 1, 1], -2)).sign, [-1]);
  });
});

describe("tree.register", () => {
  it("takes a class apart by its fields", () => {
    class Layer {
      constructor(w, activation) {
        this.w = w;
        this.activation = activation;
      }
      apply(x) {
        return np[this.activation](this.w.mul(x));
      }
    }
    tree.register(Layer, { metaFields: ["activation"] });
    const slope = jit(grad((layer) => layer.apply(2)));
    assertClose(slope(new Layer(np.array(3), "square")).w, 24);
    assertClose(slope(new Layer(np.array(3), "negative")).apply(1), 2);
    assertThrows(() => tree.map(np.add, new Layer(1, "sin"), new Layer(1, "cos")), TypeError, "other static fields");
    assertThrows(() => tree.register(Layer), RangeError, "already");
  });

  it("takes a class apart with the user's functions", () => {
    class Table extends Map {}
    tree.register(
      Table,
      (t) => [[...t.values()], [...t.keys()]],
      (keys, xs) => new Table(keys.map((k, i) => [k, xs[i]])),
    );
    assertClose(vmap((t) => t)(new Table([["k", np.ones([2])]])).get("k"), [1, 1]);
  });
});

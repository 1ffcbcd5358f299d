import { assert, assertAlmostEquals, assertEquals, assertStringIncludes, assertThrows } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { grad, jit, nn, numpy as np, optim, random, stax, tree } from "../../mod.ts";
import { assertClose } from "../support/arrays.ts";
import { describeOnDevices } from "../support/devices.ts";

const key = (seed = 0) => random.key(seed);
const normal = (shape) => random.normal(key(1), shape);
const shapesOf = (params) => tree.leaves(params).map((x) => [...x.shape]);
const sigmoid = (x) => 1 / (1 + Math.exp(-x));

describe("stax", () => {
  it("predicts the output shape of every layer", () => {
    const image = [2, 9, 8, 4], sequence = [2, 5, 6];
    for (
      const [layer, input, output] of [
        [stax.dense(7), sequence, [2, 5, 7]],
        [stax.conv(6, 3, { strides: 2, groups: 2 }), image, [2, 5, 4, 6]],
        [stax.conv(3, [2], { padding: "VALID", dilation: 2 }), sequence, [2, 3, 3]],
        [stax.convTranspose(3, 3, { strides: 2 }), image, [2, 18, 16, 3]],
        [stax.maxPool(2), image, [2, 4, 4, 4]],
        [stax.avgPool([3, 2], { strides: 1, padding: "SAME" }), image, image],
        [stax.globalAvgPool, image, [2, 4]],
        [stax.flatten, image, [2, 288]],
        [stax.positionEmbedding(8), sequence, sequence],
        [stax.multiHeadAttention(4, { headSize: 3 }), sequence, sequence],
        [stax.lstm(3), sequence, [2, 5, 3]],
        [stax.gru(3, { returnSequences: false }), sequence, [2, 3]],
        [stax.residual(stax.layerNorm(), stax.dense(6), stax.gelu), sequence, sequence],
        [stax.serial(stax.fanOut(2), stax.parallel(stax.dense(1), stax.identity), stax.fanInConcat()), [3, 2], [3, 3]],
      ]
    ) {
      const { params, outputShape } = layer.init(key(), input);
      assertEquals([[...outputShape], [...layer.apply(params, normal(input)).shape]], [output, output], layer.name);
    }
  });

  it("gives each layer its own parameters", () => {
    const { params } = stax.serial(stax.dense(3), stax.relu, stax.dense(3, { useBias: false })).init(key(), [1, 3]);
    assertEquals(shapesOf(params), [[3], [3, 3], [3, 3]]);
    assert(!np.allclose(params[0].weights, params[2].weights).item());
  });

  it("pools without counting padding", () => {
    const x = np.array([1, 2, 6]).reshape([1, 3, 1]);
    assertClose(stax.avgPool(2, { padding: "SAME" }).apply(null, x).ravel(), [1.5, 6]);
    assertClose(stax.maxPool(2, { strides: 1 }).apply(null, x).ravel(), [2, 6]);
  });

  it("keeps batch norm's averages in its state", () => {
    const model = stax.serial(stax.batchNorm({ momentum: 0.75, epsilon: 0 })), x = np.array([[1], [5]]);
    const { params, state } = model.init(key(), x.shape);
    const [y, next] = model.applyWithState(params, state, x, { train: true });
    assertClose(y, [[-1], [1]]);
    assertClose(np.concatenate([next[0].mean, next[0].variance]), [0.75, 1.75]);
    assertClose(model.apply(params, x, { state: next }), [[0.25 / Math.sqrt(1.75)], [4.25 / Math.sqrt(1.75)]]);
    assertThrows(() => model.apply(params, x), TypeError, "{ state }");
  });

  it("drops only in training, differently in each layer, and keeps the mean", () => {
    const model = stax.serial(stax.dropout(0.25), stax.dropout(0.25)), x = np.ones(20_000);
    assertClose(model.apply([null, null], x), x);
    const y = model.apply([null, null], x, { train: true, key: key() });
    assertAlmostEquals(y.gt(0).mean().item(), 0.75 ** 2, 0.02);
    assertAlmostEquals(y.mean().item(), 1, 0.03);
    assertThrows(() => model.apply([null, null], x, { train: true }), TypeError, "key");
  });

  it("attends head by head, to a memory or causally", () => {
    const layer = stax.multiHeadAttention(2, { useBias: false }), x = normal([1, 3, 4]), memory = normal([1, 5, 2]);
    const { params } = layer.init(key(), [x.shape, memory.shape]);
    const [q, k, v] = [[x, "query"], [memory, "key"], [memory, "value"]].map(([y, name]) =>
      y.get(0).dot(params[name].weights)
    );
    const head = (part) => nn.softmax(q.get(":", part).dot(k.get(":", part).T).div(Math.SQRT2)).dot(v.get(":", part));
    assertClose(
      layer.apply(params, [x, memory]).get(0),
      np.hstack([head(":2"), head("2:")]).dot(params.output.weights),
    );

    const causal = stax.multiHeadAttention(2, { causal: true }), own = causal.init(key(), x.shape).params;
    assertClose(causal.apply(own, x).get(":", ":2"), causal.apply(own, x.get(":", ":2")));
    assertClose(
      stax.multiHeadAttention(2).apply(own, x, { mask: np.tril(np.ones([3, 3], np.bool)) }),
      causal.apply(own, x),
    );
  });

  it("follows the equations of the LSTM and the GRU, whole or a step at a time", () => {
    const cells = {
      lstm([, c], x, h) {
        const [i, f, g, o] = x.map((value, gate) => value + h[gate]), next = sigmoid(f) * c + sigmoid(i) * Math.tanh(g);
        return [sigmoid(o) * Math.tanh(next), next];
      },
      gru([old], x, h) {
        const z = sigmoid(x[1] + h[1]);
        return [(1 - z) * Math.tanh(x[2] + sigmoid(x[0] + h[0]) * h[2]) + z * old];
      },
    };
    for (const [name, cell] of Object.entries(cells)) {
      const layer = stax[name](1), inputs = [0.5, -1, 2];
      const params = tree.map((p) => p.add(0.1), layer.init(key(), [3, 1]).params);
      const gates = ({ weights, bias }, x) => weights.get(0).mul(x).add(bias ?? 0).toArray();
      let carry = [0, 0], stepped = layer.initialCarry([]);
      const expected = inputs.map((x) => {
        carry = cell(carry, gates(params.input, x), gates(params.hidden, carry[0]));
        stepped = layer.step(params, stepped, np.array([x]));
        return [carry[0]];
      });
      assertClose(layer.apply(params, np.array(inputs).get(":", null)), expected);
      assertClose(stepped[0], expected[2]);
    }
  });

  it("summarizes a model", () => {
    const text = stax.summary(stax.serial(stax.dense(1000), stax.residual(stax.batchNorm()), stax.relu), [8, 20]);
    assertStringIncludes(text, "  0: dense        [8, 1000]         21,000");
    assertStringIncludes(text, "    0: batchNorm  [8, 1000]          2,000");
    assertStringIncludes(text, "23,000 parameters and 2,000 values of state, in 100,000 bytes");
  });

  it("names what is wrong with a model", () => {
    assertThrows(() => stax.dense(3).init(key(), [-1, 4]), TypeError, "[1, 784]");
    assertThrows(() => stax.dense(3, { bias: false }), TypeError, "useBias");
    assertThrows(() => stax.serial(stax.dense(3), nn.relu), TypeError, "stax.lambda");
    assertThrows(() => stax.residual(stax.dense(3)).init(key(), [1, 4]), TypeError, "[1,4] into [1,3]");
    assertThrows(() => stax.conv(3, [3, 3]).init(key(), [1, 28, 28]), TypeError, "channel axis");
    assertThrows(() => stax.parallel(stax.relu, stax.relu).init(key(), [1, 2]), TypeError, "fanOut(2)");
    assertThrows(() => stax.embedding(5, 2).apply({ table: np.ones([5, 2]) }, np.ones(2)), TypeError, "integers");
  });
});

describeOnDevices("stax with optim", (it) => {
  it("trains a sequence model to copy its first token, tracing a scheduled step once", () => {
    const model = stax.serial(
      stax.embedding(4, 8),
      stax.positionEmbedding(3),
      stax.residual(stax.layerNorm(), stax.multiHeadAttention(2)),
      stax.gru(8, { returnSequences: false }),
      stax.dense(4),
    );
    const tokens = random.randint(key(), [32, 3], 0, 4);
    const loss = (params) =>
      optim.softmaxCrossEntropyWithIntegerLabels(model.apply(params, tokens), tokens.get(":", 0)).mean();
    const optimizer = optim.chain(
      optim.clipByGlobalNorm(1),
      optim.adamw(optim.warmupCosineDecaySchedule(0, 0.05, 5, 80)),
    );
    let traces = 0, { params } = model.init(key(), tokens.shape), state = optimizer.init(params);
    const step = jit((old, memory) => {
      traces++;
      const [updates, next] = optimizer.update(grad(loss)(old), memory, old);
      return [optim.applyUpdates(old, updates), next];
    }, { donateArgnums: [0, 1] });
    for (let i = 0; i < 80; i++) [params, state] = step(params, state);
    assertEquals(traces, 1);
    assert(jit(loss)(params).item() < 0.05);
  });
});

describe("stax, given unusual input", () => {
  const run = (layer, shape, x, options) => layer.apply(layer.init(key(), shape).params, x, options);

  it("pools and convolves integer pixels", () => {
    const pixels = np.array([200, 250, 0, 2], np.uint8).reshape([1, 4, 1]);
    assertClose(stax.avgPool(2).apply(null, pixels).ravel(), [225, 1]);
    assertEquals(stax.maxPool(2).apply(null, pixels).ravel().toArray(), [250, 2]);
    assertClose(run(stax.conv(2, 3), [1, 4, 1], pixels), run(stax.conv(2, 3), [1, 4, 1], pixels.astype(np.float32)));
  });

  it("attends over an empty batch", () => {
    assertEquals(run(stax.multiHeadAttention(2), [1, 3, 4], np.ones([0, 3, 4])).shape, [0, 3, 4]);
  });

  it("refuses a width that would only broadcast", () => {
    for (const layer of [stax.layerNorm(), stax.batchNorm(), stax.positionEmbedding(2)]) {
      assertThrows(() => run(layer, [1, 2, 3], np.ones([1, 2, 1]), { train: true }), TypeError, "for 3 features");
    }
    const narrow = stax.serial(stax.dense(1)).init(key(), [1, 3]).params;
    assertThrows(() => stax.residual(stax.dense(1)).apply(narrow, np.ones([2, 3])), TypeError, "keep the shape");
  });

  it("names a wrong argument at once", () => {
    const dense = stax.dense(1);
    assertThrows(() => dense.apply(dense.init(key(), [1, 1]), np.ones([1, 1])), TypeError, "init(...).params");
    assertThrows(() => stax.conv(1, 3, { padding: "same" }), RangeError, '"SAME"');
    assertThrows(() => stax.convTranspose(1, 3, { strides: 0 }), RangeError, "strides");
    assertThrows(() => stax.dropout(0.5, { mode: "test" }), TypeError, "no options");
    assertThrows(() => stax.layerNorm({ epsilon: -1 }), RangeError, "epsilon");
  });
});

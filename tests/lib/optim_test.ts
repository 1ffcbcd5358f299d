import { assert, assertEquals, assertThrows } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { grad, numpy as np, optim, tree } from "../../mod.ts";
import { assertClose } from "../support/arrays.ts";

describe("optim", () => {
  it("keeps the types of parameters and state from step to step", () => {
    const params = { half: np.ones(2, np.bfloat16), double: np.ones(2, np.float64), complex: np.ones(2, np.complex64) };
    const types = (value) => tree.leaves(value).map((x) => String(x.aval));
    const rate = optim.cosineDecaySchedule(0.1, 10);
    for (const optimizer of [optim.adamw(rate), optim.sgd(rate, 0.9), optim.rmsprop(rate), optim.adagrad(rate)]) {
      const state = optimizer.init(params), [updates, next] = optimizer.update(params, state, params);
      assertEquals(types([optim.applyUpdates(params, updates), next]), types([params, state]));
    }
  });

  it("differentiates through a hyperparameter", () => {
    const after = (rate) => optim.sgd(rate).update(np.array(3), optim.sgd(rate).init(np.array(0)))[0];
    assertClose(grad(after)(0.1), -3);
  });

  it("gives NaN for a label out of range", () => {
    const losses = optim.softmaxCrossEntropyWithIntegerLabels(np.zeros([3, 2]), np.array([1, 2, -1], np.int32));
    assertClose(losses, [Math.LN2, NaN, NaN]);
  });

  it("stays put at a minimum, where a line search has nowhere to go", () => {
    const valueFn = (x) => np.square(x).sum(), x = np.zeros(2), optimizer = optim.lbfgs();
    const [updates] = optimizer.update(x, optimizer.init(x), x, { value: 0, grad: x, valueFn });
    assert(updates.eq(0).all().item());
  });

  it("names what is missing or wrong", () => {
    const x = np.ones(2), step = (optimizer, ...rest) => optimizer.update(x, optimizer.init(x), ...rest);
    assertThrows(() => step(optim.adamw(0.1)), TypeError, "update(grads, state, params)");
    assertThrows(() => step(optim.lbfgs(), x), TypeError, "valueFn");
    assertThrows(() => optim.adam(0.1, { beta1: 0.9 }), TypeError, "b1");
    assertThrows(() => optim.adam(0.1, { b1: 9 }), RangeError, "from 0 to 1");
    assertThrows(() => optim.adam(), RangeError, "learningRate");
    assertThrows(() => optim.sgd(0.1, { nesterov: true }), TypeError, "momentum");
    assertThrows(() => optim.warmupCosineDecaySchedule(0, 1, 10, 5), RangeError, "includes the warm-up");
    assertThrows(() => optim.l2Loss(x, np.ones([2, 1])), TypeError, "[2,1]");
  });
});

/** What the recorded cases cannot show of `nn`: fusion, dtypes beside numbers, and errors. */
import { assertEquals, assertThrows } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { grad, jit, nn, numpy as np, random } from "../../mod.ts";
import { assertClose } from "../support/arrays.ts";
import { describeOnDevices } from "../support/devices.ts";

describeOnDevices("nn", (it) => {
  it("runs each activation and row normalization as one kernel", () => {
    const x = np.ones([64, 100]);
    for (const name of ["relu", "selu", "gelu", "glu", "softmax", "logSoftmax", "standardize"]) {
      assertEquals(jit((x) => nn[name](x)).lower(x).kernels.length, 1, name);
    }
  });

  it("fuses a bias and relu into the matmul, also for the backward pass", () => {
    const x = np.ones([64, 64]), layer = (w, x, b) => nn.relu(x.matmul(w).add(b));
    assertEquals(jit(layer).lower(x, x, np.ones([64])).kernels.length, 1);
    assertEquals(jit(grad((w, x) => layer(w, x, 1).sum())).lower(x, x).kernels.length, 2);
  });

  it("keeps masked elements out of the gradient", () => {
    const where = np.array([true, false, true]), x = np.array([0, NaN, 0]);
    assertClose(grad((x) => nn.softmax(x, { where }).get(0))(x), [0.25, 0, -0.25]);
    assertClose(grad((x) => nn.logsumexp(x, { where }))(x), [0.5, 0, 0.5]);
  });
});

describe("nn", () => {
  it("encodes more classes than the indices' dtype can count", () => {
    assertEquals(nn.oneHot(np.array([1], np.uint8), 300).sum().item(), 1);
  });

  it("keeps a narrow dtype beside a number", () => {
    const x = np.ones([2], np.bfloat16);
    for (const y of [nn.elu(x, 0.5), jit(nn.leakyRelu)(x, 0.2), nn.standardize(x, { variance: 2 })]) {
      assertEquals(y.dtype, "bfloat16");
    }
  });

  it("names the function and the fault", () => {
    const x = np.ones([2, 2, 2]), key = random.key(0);
    assertThrows(() => nn.relu([1, 2]), TypeError, "nn.relu: expected an array");
    assertThrows(() => nn.softmax(x, 3), RangeError, "nn.softmax: axis 3");
    assertThrows(() => nn.gelu(x, { exact: true }), TypeError, "unknown option");
    assertThrows(() => nn.oneHot(x), TypeError, "numClasses is missing");
    assertThrows(() => nn.sigmoid(x, { axis: 1 }), TypeError, "takes no options");
    assertThrows(() => nn.dotProductAttention(x, x, x, { implementation: "cudnn" }), RangeError, "xla");
    assertThrows(() => nn.initializers.varianceScaling(1, "fanIn", "normal"), RangeError, "fan_in");
    assertThrows(() => nn.initializers.heNormal()(key), TypeError, "shape is missing");
    assertThrows(() => nn.initializers.orthogonal()(key, [3]), RangeError, "two or more axes");
  });
});

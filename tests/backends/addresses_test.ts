/** Addresses whose arithmetic nears or passes the range of an int32. */
import { assertEquals, assertThrows } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { jit, lax, numpy as np, registerBackend } from "../../mod.ts";
import { describeOnDevices, onDevice } from "../support/devices.ts";
import { createInterpreter } from "../support/interpreter.ts";

/** Where element `i` of a transposed matrix of `rows` and `columns` came from. */
const beforeTranspose = (i, [rows, columns]) => i % rows * columns + Math.floor(i / rows);

function assertShuffles(shapes) {
  const shuffle = (x) => shapes.reduce((y, shape) => y.reshape(shape).T, x).ravel().add(1);
  const values = jit(shuffle)(np.arange(shapes[0][0] * shapes[0][1])).dataSync();
  assertEquals(values.findIndex((value, i) => value !== shapes.reduceRight(beforeTranspose, i) + 1), -1);
}

describeOnDevices("reshapes of transposes", (it, device) => {
  it("divide correctly where the bounds of an address pass an int32", () => {
    assertShuffles([[600, 700], [7, 60_000]]);
    assertShuffles([[363, 1000], [33_000, 11], [3, 121_000]]);
  });

  it("stay exact in a long chain", () => assertShuffles(Array(device === "wasm" ? 60 : 9).fill([7, 101])));
});

describe("arrays that are never stored", () => {
  const table = (a, b) => a.reshape([-1, 1]).add(b), sides = () => [np.arange(70_000).mul(1000), np.arange(70_001)];
  const assertRefused = (f) => assertThrows(() => jit(f)(...sides()), RangeError, "2147483647");

  it("may have more elements than an int32 counts", () => {
    const corners = jit((a, b) => table(a, b).reshape([700, 100, 70_001]).get("::699", -1, "::70000"))(...sides());
    assertEquals(corners.toArray(), [[99_000, 169_000], [69_999_000, 70_069_000]]);
  });

  it("are refused where one position would need more", () => {
    assertRefused((a) => lax.slice(lax.pad(a, 0, [[0, 2 ** 33, 0]]), [2 ** 32], [2 ** 32 + 2]));
    assertRefused((a) => lax.pad(a.get(":2"), 0, [[-(2 ** 32), 0, 2 ** 32]]));
    assertRefused((a, b) => table(a, b).ravel().sum());
    assertRefused((a, b) => table(a, b).reshape([70_001, 70_000]).get(":", 5));
    assertRefused((a, b) => a.at(np.broadcastTo(b, [70_000, 70_001])).add(1));
    assertRefused((a) => lax.scan((x) => [x.add(1), null], a, null, { length: 2 ** 31 }));
  });
});

describe("working memory", () => {
  it("is held to the limit on one array", async () => {
    registerBackend("cramped", () => createInterpreter("cramped", { maxBufferBytes: 8 * 1100 }));
    const transform = () => np.fft.fft(np.ones([1031], "complex64"));
    await onDevice("cramped", () => assertThrows(transform, RangeError, "too large for cramped, whose limit is 8800"));
  });
});

import { assert, assertEquals, assertMatch, assertStringIncludes } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { gzipSync } from "node:zlib";
import { DEVICES } from "../support/devices.ts";
import { runScript, withFolder } from "../support/process.ts";

function idx(shape, valueAt) {
  const header = new DataView(new ArrayBuffer(4 + 4 * shape.length));
  header.setUint32(0, 0x800 + shape.length);
  shape.forEach((size, axis) => header.setUint32(4 + 4 * axis, size));
  const values = Array.from({ length: shape.reduce((a, b) => a * b) }, (_, i) => valueAt(i));
  return Uint8Array.from([...new Uint8Array(header.buffer), ...values]);
}

/** A tiny data set in which the class is the position of the one bright pixel. */
const FILES = Object.fromEntries([["train", 300], ["t10k", 20]].flatMap(([part, count]) => [
  [`${part}-images-idx3-ubyte`, idx([count, 4, 4], (i) => i % 16 === Math.floor(i / 16) % 10 ? 255 : 0)],
  [`${part}-labels-idx1-ubyte`, idx([count], (i) => i % 10)],
]));

/** Runs the example. No test may reach the real MNIST, so its address is one that cannot be fetched, or `env`'s. */
const mnist = (args, env) =>
  runScript("examples/mnist.ts", args, { MNIST_URL: "none:", NO_PROXY: "127.0.0.1", ...env });

function withData(changes, f) {
  return withFolder((folder) => {
    for (const [name, bytes] of Object.entries({ ...FILES, ...changes })) {
      if (bytes) Deno.writeFileSync(`${folder}/${name}`, bytes);
    }
    return f(folder);
  });
}

async function withServer(handler, f) {
  const server = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, handler);
  try {
    return await f(`http://127.0.0.1:${server.addr.port}/`);
  } finally {
    await server.shutdown();
  }
}

/** Calls `f` with a URL at which every connection is dropped. The port stays taken, so no other test can answer. */
async function withDeadServer(f) {
  const listener = Deno.listen({ hostname: "127.0.0.1", port: 0 });
  const dropping = (async () => {
    for await (const connection of listener) connection.close();
  })();
  try {
    return await f(`http://127.0.0.1:${listener.addr.port}/`);
  } finally {
    listener.close();
    await dropping;
  }
}

const REPORT = /Epoch 0 in \d+\.\d\d sec\nTraining set accuracy \d\.\d+\nTest set accuracy \d\.\d+\n/;

describe("the MNIST example", () => {
  for (const device of DEVICES) {
    it(`says so with no network, and learns the bundled digits on ${device}`, async () => {
      const { code, stdout, stderr } = await withDeadServer((url) =>
        withFolder((folder) => mnist(["--device", device, "--epochs", "4"], { MNIST_URL: url, XDG_CACHE_HOME: folder }))
      );
      assertEquals(code, 0, stderr);
      assertMatch(stdout, new RegExp(`Device: ${device}[^]*no network[^]*bundled`));
      assert(Number(stdout.trim().split(" ").at(-1)) > 0.92, stdout);
    });
  }

  it("downloads into the cache once", () => {
    let requests = 0;
    const serve = ({ url }) => {
      requests++;
      return new Response(gzipSync(FILES[url.split("/").at(-1).replace(".gz", "")]));
    };
    return withServer(serve, (url) =>
      withFolder(async (folder) => {
        for (let run = 0; run < 2; run++) {
          const { stdout } = await mnist(["--epochs", "1"], { MNIST_URL: url, XDG_CACHE_HOME: folder });
          assertMatch(stdout, REPORT);
          assert(!stdout.includes("bundled"), stdout);
        }
        assertEquals(requests, 4);
      }));
  });

  it("reads a folder of plain files", async () => {
    assertMatch((await withData({}, (folder) => mnist(["--data", folder, "--epochs", "1"]))).stdout, REPORT);
  });

  it("takes the bundled digits when asked", async () => {
    const { stdout } = await mnist(["--data", "digits", "--epochs", "1"]);
    assertMatch(stdout, REPORT);
    assert(stdout.includes("bundled") && !stdout.includes("Downloading"), stdout);
  });

  const name = "train-images-idx3-ubyte";
  for (
    const [fault, changes, words] of [
      ["a truncated file", { [name]: FILES[name].slice(0, 1000) }, "needs 4800 bytes, but only 984"],
      ["a truncated gzip file", { [name]: gzipSync(FILES[name]).subarray(0, 40) }, "truncated or damaged"],
      ["a missing file", { [name]: null }, `has no ${name}`],
      ["too few labels", { "train-labels-idx1-ubyte": idx([7], () => 0) }, "has [7]"],
    ]
  ) {
    it(`names ${fault}`, async () => {
      const { code, stderr } = await withData(changes, (folder) => mnist(["--data", folder]));
      assertEquals(code, 1);
      assertStringIncludes(stderr, name);
      assertStringIncludes(stderr, words);
    });
  }
});

import { assert, assertEquals, assertRejects } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { pathToFileURL } from "node:url";
import { gzipSync } from "node:zlib";
import { io, jit, lax, numpy as np } from "../../../mod.ts";
import { describeOnDevices } from "../../support/devices.ts";
import { runScript, withFolder } from "../../support/process.ts";
import { cube, fixture } from "./samples.ts";

const text = (value) => new TextEncoder().encode(JSON.stringify(value, null, 2));
const indexOf = (files) => text({ metadata: {}, weight_map: files });
const ramp = (size, start = 0) => np.array(new Float32Array(size).map((_, i) => start + i));
const contents = (arrays) => Object.keys(arrays).sort().map((key) => [key, arrays[key].dtype, arrays[key].dataSync()]);
const assertSame = (a, b) => assert(a.length === b.length && a.every((value, i) => Object.is(value, b[i])));

/** A model in two shards, as the bytes of each file. */
async function shardedModel() {
  const [first, second] = [{ a: ramp(50_000), b: ramp(50_000, 1) }, { c: ramp(3), ids: np.arange(4) }];
  const files = {
    "model.safetensors.index.json": indexOf({
      a: "1.safetensors",
      b: "1.safetensors",
      c: "2 #.safetensors",
      ids: "2 #.safetensors",
    }),
    "1.safetensors": await io.encode(first, "safetensors"),
    "2 #.safetensors": await io.encode(second, "safetensors"),
  };
  return { files, arrays: { ...first, ...second } };
}

/** Calls `f` with the origin of a local server that answers with `handle`, and the list of requests to it. */
async function withServer(handle, f) {
  const requests = [];
  const server = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, (request) => {
    const path = decodeURIComponent(new URL(request.url).pathname.slice(1));
    requests.push({ path, ...Object.fromEntries(request.headers) });
    return handle(path, request.headers);
  });
  try {
    return await f(`http://127.0.0.1:${server.addr.port}`, requests);
  } finally {
    await server.shutdown();
  }
}

/** Serves `files`, with ranges of at most `longest` bytes. */
const withRanges = (files, longest = Infinity) => (path, headers) => {
  const bytes = files[path];
  if (!bytes) return new Response(null, { status: 404 });
  const [start, last] = headers.get("range").match(/\d+/g).map(Number);
  const end = Math.min(last + 1, bytes.length, start + longest);
  const range = { "content-range": `bytes ${start}-${end - 1}/${bytes.length}` };
  return new Response(bytes.subarray(start, end), { status: 206, headers: range });
};

describeOnDevices("arrays of several pieces", (it) => {
  it("are saved and loaded whole, even if they are donated meanwhile", () =>
    withFolder(async (folder) => {
      const floats = new Float32Array(1_200_001).map((_, i) => i);
      const bytes = new Uint8Array(2 ** 21 + 3).map((_, i) => i % 251);
      const tree = { floats: np.array(floats), bytes: np.array(bytes) };
      const saving = io.saveCheckpoint(`${folder}/run`, tree);
      jit((x) => x.add(1), { donateArgnums: 0 })(tree.floats);
      tree.bytes.dispose();
      await saving;
      const reports = [];
      const loaded = await io.loadCheckpoint(`${folder}/run`, { onProgress: (report) => reports.push(report) });
      assertSame(await loaded.floats.data(), floats);
      assertSame(await loaded.bytes.data(), bytes);
      const total = floats.byteLength + bytes.length;
      assertEquals([reports.length, reports.at(-1)], [5, { loaded: total, total }]);
    }));
});

describe("io.list", () => {
  it("gives names, shapes and dtypes, in every format", async () => {
    const cubeInfo = { name: "cube", shape: [2, 3, 4], dtype: (await io.load(fixture("mixed.npz"))).cube.dtype };
    assertEquals(await io.list(fixture("mixed.npz")), [cubeInfo]);
    assertEquals(await io.list(await io.encode({ cube: cube().astype(cubeInfo.dtype) }, "safetensors")), [cubeInfo]);
    const packed = gzipSync(Deno.readFileSync(fixture("big_endian_fortran.npy")));
    assertEquals(await io.list(packed), [{ name: "", shape: [2, 3, 4], dtype: "int16" }]);
  });
});

describe("io.load's options", () => {
  it("choose arrays by name, and count only those against maxBytes", async () => {
    for (const format of ["npz", "safetensors"]) {
      const bytes = await io.encode({ a: ramp(1000), b: ramp(2), c: ramp(3) }, format);
      assertEquals(contents(await io.load(bytes, { keys: ["c"], maxBytes: 12 })), contents({ c: ramp(3) }));
      assertEquals(Object.keys(await io.load(bytes, { keys: (key) => key !== "b" })), ["a", "c"]);
      assertEquals(await io.load(bytes, { keys: [] }), {});
      await assertRejects(() => io.load(bytes, { keys: ["a", "z"] }), RangeError, "no array called z");
      await assertRejects(() => io.load(bytes, { keys: [1] }), TypeError, "keys must be names");
    }
    await assertRejects(() => io.load(fixture("mixed.npz"), { keys: ["cube", "meta"] }), io.FormatError, "pickled");
    await assertRejects(() => io.load(fixture("int64.npy"), { keys: ["a"] }), TypeError, "one array");
  });

  it("convert floats as astype does, and leave other named arrays alone", async () => {
    // Every pattern of the top 16 bits, with low bits at and around the ties of each narrower format.
    const lows = [0, 1, 0xfff, 0x1000, 0x1001, 0x3000, 0x7fff, 0x8000, 0x8001, 0xffff];
    const words = new Uint32Array(2 ** 16 * lows.length).map((_, i) => i << 16 | lows[i >> 16]);
    const single = lax.bitcastConvertType(np.array(words), "float32");
    const codes = np.arange(2 ** 16).astype("uint16");
    const [half, brain] = ["float16", "bfloat16"].map((dtype) => lax.bitcastConvertType(codes, dtype));
    for (const dtype of ["float16", "bfloat16", "float32"]) {
      const fitting = (x) => np.where(np.isfinite(x).and(np.isinf(x.astype(dtype))), 0, x);
      const floats = { single: fitting(single), half, brain: fitting(brain) };
      const bytes = await io.encode({ ...floats, ids: np.arange(3), mask: np.array([true]) }, "safetensors");
      const loaded = await io.load(bytes, { dtype });
      assertEquals([loaded.half.dtype, loaded.ids.dtype, loaded.mask.dtype], [dtype, "int32", "bool"]);
      for (const [key, x] of Object.entries(floats)) assertSame(loaded[key].dataSync(), x.astype(dtype).dataSync());
    }
    const small = await io.load(fixture("float8.safetensors"), { dtype: "float32" });
    assertSame(small.e4m3fn.dataSync(), small["e4m3fn.wide"].dataSync());
    await assertRejects(() => io.load(fixture("int64.npy"), { dtype: "int8" }), TypeError, "float dtype");
  });

  it("refuse a finite value that the dtype would make infinite", async () => {
    const halfRemedy = 'with the dtype "bfloat16" or "float32"';
    // The stored dtype, the new one, the largest magnitude that fits, the least that does not, and the remedy.
    const cases = [
      ["float32", "float16", 65520 - 2 ** -8, 65520, halfRemedy],
      ["bfloat16", "float16", 65280, 65536, halfRemedy],
      ["float64", "float16", 65520 - 2 ** -37, 65520, halfRemedy],
      ["float32", "bfloat16", 2 ** 128 - 2 ** 119 - 2 ** 104, 2 ** 128 - 2 ** 119, 'with the dtype "float32"'],
      ["float64", "bfloat16", 2 ** 128 - 2 ** 119 - 2 ** 75, 2 ** 128 - 2 ** 119, 'with the dtype "float32"'],
      ["float64", "float32", 2 ** 128 - 2 ** 103 - 2 ** 75, 2 ** 128 - 2 ** 103, "in 64 bits"],
    ];
    for (const [stored, dtype, fits, misfit, remedy] of cases) {
      const { max } = np.finfo(dtype);
      for (const format of ["safetensors", "npz"]) {
        if (format === "npz" && stored === "bfloat16") continue;
        const load = async (values) => io.load(await io.encode({ bias: np.array(values, stored) }, format), { dtype });
        assertEquals((await load([fits, -Infinity, NaN])).bias.toArray(), [Math.min(fits, max), -Infinity, NaN]);
        const message = `bias${format === "npz" ? ".npy" : ""}) holds ${-misfit}, which is too large for ${dtype}`;
        await assertRejects(() => load([Infinity, -misfit]), RangeError, `${message}; load it ${remedy}`);
      }
    }
    const counts = await io.encode(np.array([1, 1e6], "int32"), "npy");
    await assertRejects(() => io.load(counts, { dtype: "float16" }), RangeError, "holds 1000000");
    await assertRejects(() => io.load(fixture("float8.safetensors"), { dtype: "float16" }), RangeError, "holds 65536");
  });

  it("convert a file's only array, whatever its dtype", async () => {
    for (const name of ["int64.npy", "big_endian_fortran.npy"]) {
      const x = await io.load(fixture(name), { dtype: "float16" });
      assertEquals([x.dtype, x.toArray()], ["float16", cube().toArray()]);
    }
    await assertRejects(() => io.load(fixture("big_endian_complex.npy"), { dtype: "float32" }), TypeError, "complex");
  });
});

describe("an index of shards", () => {
  it("loads from a folder of links, as in Hugging Face's cache", () =>
    withFolder(async (folder) => {
      const { files, arrays } = await shardedModel();
      for (const path of ["blobs", "snapshots/main"]) Deno.mkdirSync(`${folder}/${path}`, { recursive: true });
      Object.entries(files).forEach(([name, bytes], i) => {
        Deno.writeFileSync(`${folder}/blobs/${i}`, bytes);
        Deno.symlinkSync(`../../blobs/${i}`, `${folder}/snapshots/main/${name}`);
      });
      const index = `${folder}/snapshots/main/model.safetensors.index.json`;
      let last;
      assertEquals(contents(await io.load(index, { onProgress: (report) => last = report })), contents(arrays));
      assertEquals(last, { loaded: 400_028, total: 400_028 });
      assertEquals((await io.list(pathToFileURL(index))).map(({ name }) => name), ["a", "b", "c", "ids"]);
      await assertRejects(() => io.load(index, { maxBytes: 400_010 }), RangeError, "maxBytes");

      Deno.removeSync(`${folder}/blobs/2`);
      assertEquals(Object.keys(await io.load(index, { keys: ["b"] })), ["b"]);
      const onProgress = () => assert(false, "data was loaded before every shard was found");
      await assertRejects(() => io.load(index, { onProgress }), Error, "2 #.safetensors: there is no such file");
    }));

  it("says what is wrong with it", () =>
    withFolder(async (folder) => {
      await io.save(`${folder}/1.safetensors`, { a: ramp(2) });
      await io.save(`${folder}/1.npz`, { a: ramp(2) });
      for (
        const [bytes, words] of [
          [indexOf({ a: "1.safetensors", b: "1.safetensors" }), "lacks b"],
          [indexOf({ a: "1.npz" }), "only safetensors"],
          [indexOf({ a: 1 }), "no weight_map"],
          [text({ model_type: "llama" }), "no weight_map"],
          [indexOf({ a: "1.safetensors" }).subarray(0, 30), "not valid JSON"],
        ]
      ) {
        Deno.writeFileSync(`${folder}/index.json`, bytes);
        await assertRejects(() => io.load(`${folder}/index.json`), io.FormatError, words);
      }
      await assertRejects(() => io.load(indexOf({ a: "1.safetensors" })), TypeError, "path or URL");
      Deno.writeTextFileSync(`${folder}/index.json`, '\ufeff{\r\n"weight_map": {"a": "./1.safetensors"}}\r\n');
      assertEquals((await io.load(`${folder}/index.json`)).a.toArray(), [0, 1]);
    }));

  it("cannot name a file outside its folder, or on another server", () =>
    withFolder((folder) =>
      withServer(() => new Response(), async (other, strayRequests) => {
        Deno.mkdirSync(`${folder}/model`);
        await io.save(`${folder}/x.safetensors`, { a: ramp(2) });
        const files = {};
        const names = ["../x.safetensors", "a/../../x.safetensors", "..\\x.safetensors", `${folder}/x.safetensors`, ""];
        await withServer(withRanges(files), async (origin, requests) => {
          for (const name of [...names, `${other}/x`, `${other.slice("http:".length)}/x`]) {
            Deno.writeFileSync(`${folder}/model/index.json`, files["model/index.json"] = indexOf({ a: name }));
            for (const base of [folder, origin]) {
              await assertRejects(() => io.load(`${base}/model/index.json`), io.FormatError, "its own folder");
            }
          }
          files["model/index.json"] = indexOf({ a: "%2e%2e/x" });
          await assertRejects(() => io.load(`${origin}/model/index.json`), Error, "404");
          assert(requests.every(({ path }) => path.startsWith("model/")));
        });
        assertEquals(strayRequests, []);
      })
    ));
});

describe("a URL", () => {
  it("is read by ranges, and only as far as is needed", async () => {
    const { files, arrays } = await shardedModel();
    await withServer(withRanges(files), async (origin, requests) => {
      const ranges = () => requests.splice(0).map(({ range }) => range.match(/\d+/g).map(Number));
      const size = files["1.safetensors"].length;
      await io.list(`${origin}/1.safetensors`);
      assertEquals(ranges(), [[0, 65535]]);
      assertEquals(contents(await io.load(`${origin}/1.safetensors`, { keys: ["b"] })), contents({ b: arrays.b }));
      assertEquals(ranges(), [[0, 65535], [size - 200_000, size - 1]]);
      await io.load(`${origin}/1.safetensors`);
      assertEquals(ranges(), [[0, 65535], [65536, size - 1]]);
    });
  });

  it("gives the same arrays from any kind of server", async () => {
    const { files, arrays } = await shardedModel();
    files["all.npz"] = await io.encode(arrays, "npz", { compress: true });
    const servers = [
      withRanges(files),
      withRanges(files, 30_001),
      (path) => new Response(files[path]),
      (path) => new Response(new Blob([files[path]]).stream()),
      (path, headers) =>
        headers.get("range").includes("=0-") ? withRanges(files)(path, headers) : new Response(files[path]),
    ];
    for (const handle of servers) {
      await withServer(handle, async (origin) => {
        for (const name of ["model.safetensors.index.json?download=true", "all.npz"]) {
          assertEquals(contents(await io.load(`${origin}/${name}`)), contents(arrays));
          assertEquals(contents(await io.load(`${origin}/${name}`, { keys: ["b"] })), contents({ b: arrays.b }));
        }
      });
    }
  });

  it("is loaded as it arrives, from a server that has no ranges", async () => {
    const { files } = await shardedModel();
    const bytes = files["1.safetensors"];
    // The second half of the file never comes.
    const stalled = () =>
      new Response(new ReadableStream({ start: (body) => body.enqueue(bytes.subarray(0, 250_000)) }));
    await withServer(stalled, async (origin) => {
      assertEquals((await io.list(origin)).length, 2);
      assertEquals((await io.load(origin, { keys: ["a"] })).a.get(-1).item(), 49_999);
    });
  });

  it("is refused if it ends early, or changes between ranges", async () => {
    const { files } = await shardedModel();
    const cut = () => new Response(new Blob([files["1.safetensors"].subarray(0, 300_000)]).stream());
    await withServer(cut, (origin) => assertRejects(() => io.load(origin), io.FormatError, "truncated"));
    let version = 0;
    const changing = (path, headers) => {
      const response = withRanges(files)(path, headers);
      response.headers.set("etag", `"${version++}"`);
      return response;
    };
    await withServer(changing, (origin) => assertRejects(() => io.load(`${origin}/1.safetensors`), Error, "changed"));
  });

  it("gets the headers, which follow a redirect only within its origin", async () => {
    const { files, arrays } = await shardedModel();
    const headers = { Authorization: "Bearer secret", "X-Api-Key": "secret" };
    await withServer(withRanges(files), async (storage, stored) => {
      const hub = (path, given) => {
        if (given.get("x-api-key") !== "secret") return new Response(null, { status: 401 });
        const [first, name] = path.split("/").map(encodeURIComponent);
        const location = { old: `/new/${name}`, new: `${storage}/${name}`, loop: "/loop", data: "data:,x" }[first];
        return new Response(null, { status: 302, headers: { location } });
      };
      await withServer(hub, async (origin) => {
        const index = `${origin}/old/model.safetensors.index.json`;
        assertEquals(contents(await io.load(index, { headers })), contents(arrays));
        assertEquals((await io.list(index, { headers: new Headers(headers) })).length, 4);
        assert(stored.length > 0 && !JSON.stringify(stored).includes("secret"));
        await assertRejects(() => io.load(index), Error, "401; if it needs a token");
        await assertRejects(() => io.load(`${origin}/loop`, { headers }), Error, "redirects more than 20");
        await assertRejects(() => io.load(`${origin}/data`, { headers }), Error, "redirects to a data: URL");
        const error = await assertRejects(() => io.load(index, { headers: { a: "sec\nret" } }), Error, "not valid");
        assert(!Deno.inspect(error).includes("sec\\nret"));
      });
    });
  });
});

describe("a large checkpoint", () => {
  it("is saved, loaded and converted within 1.2 times its size", () =>
    withFolder(async (folder) => {
      for (const [action, ...dtype] of [["save"], ["load"], ["load", "bfloat16"]]) {
        const args = [action, `${folder}/run`, String(2 ** 28), ...dtype];
        const { stdout, stderr } = await runScript("tests/lib/io/large_checkpoint.ts", args);
        const { growth, last } = JSON.parse(stdout || stderr);
        assert(growth < 1.2 && last === 2 ** 25, `${action}: ${stdout}`);
      }
    }));
});

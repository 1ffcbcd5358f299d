/** Trains in a browser, and passes a table through two file formats. It logs `null` if the GPU is missing. */
import { train } from "./train.ts";
import { io, numpy as np } from "@x/jaxts";

async function use(device) {
  const report = await train({ device });
  const table = await io.loadCsv(new Blob(["a;b\n1;2\n3;4\n"]));
  const { doubled } = await io.load(await io.encode({ doubled: np.multiply(table, 2) }, "npz"));
  return { ...report, isIsolated: crossOriginIsolated, doubled: [...await doubled.data()] };
}

const device = new URLSearchParams(location.search).has("webgpu") ? "webgpu" : "wasm";
const isPresent = device === "wasm" || await navigator.gpu?.requestAdapter();
console.log(JSON.stringify(isPresent ? await use(device) : null));

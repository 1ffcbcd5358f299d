/** What the page in the browser can be asked to do. */
import { train } from "./train.ts";
import { io, numpy as np } from "@x/jaxts";

globalThis.use = async (device) => {
  if (device === "webgpu" && !await navigator.gpu?.requestAdapter()) return null;
  const report = await train({ device });
  const table = await io.loadCsv(new Blob(["a;b\n1;2\n3;4\n"]));
  const restored = await io.load(await io.encode({ doubled: np.multiply(table, 2) }, "npz"));
  return { ...report, isIsolated: crossOriginIsolated, doubled: [...await restored.doubled.data()] };
};

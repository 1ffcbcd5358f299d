/** NumPy's `.npz` format: a zip archive of `.npy` files. */
import type { NDArray } from "../../core/array.ts";
import { readNpy, writeNpy } from "./npy.ts";
import { FormatError, type Source } from "./source.ts";
import type { Loader, Outgoing } from "./stored_array.ts";
import { listZip, readZipEntry, writeZip } from "./zip.ts";

/** The arrays in the archive `source`, by name. */
export async function readNpz(source: Source, loader: Loader): Promise<Map<string, NDArray>> {
  // Zipping a folder of arrays by hand adds entries for folders, and on macOS for their attributes.
  const entries = (await listZip(source)).filter(({ name }) =>
    !name.endsWith("/") && !/^__MACOSX\/(.*\/)?\._/.test(name)
  );
  if (entries.some(({ name }) => name.endsWith("data.pkl"))) {
    throw new FormatError(
      `${source.name} is a pickled PyTorch file, which is never loaded; save it with safetensors.torch.save_file`,
    );
  }
  loader.checkRoom(source.name, entries.reduce((sum, { size }) => sum + size, 0));
  const arrays = new Map<string, NDArray>();
  for (const entry of entries) {
    const key = entry.name.replace(/\.npy$/, "");
    if (arrays.has(key)) {
      throw new FormatError(`${source.name} is inconsistent: it holds two arrays called ${key}; save it again`);
    }
    arrays.set(key, await readZipEntry(source, entry, (reader) => readNpy(reader, loader)));
  }
  return arrays;
}

/** The parts of a `.npz` file that holds `arrays`. */
export function writeNpz(
  caller: string,
  arrays: ReadonlyMap<string, Outgoing>,
  compress: boolean,
): Promise<Uint8Array[]> {
  return writeZip([...arrays].map(([key, array]) => [`${key}.npy`, writeNpy(caller, array)]), compress);
}

/** Finds labelled images for the examples: in a folder, in the download cache, or bundled. */
import { join } from "node:path";
import { io, type NDArray, numpy as np } from "@x/jaxts";

/** Images as `float32[count, height, width]` from 0 to 1, and their classes as `int32[count]`. */
export interface Examples {
  readonly images: NDArray;
  readonly labels: NDArray;
}

/** Examples of ten classes. */
export interface Dataset {
  readonly train: Examples;
  readonly test: Examples;
}

/** How many classes each data set has. */
export const CLASSES = 10;

const MNIST_URL = "https://storage.googleapis.com/cvdf-datasets/mnist/";
const DOWNLOAD_TIMEOUT_MS = 120_000;
const FILES = [
  "train-images-idx3-ubyte",
  "train-labels-idx1-ubyte",
  "t10k-images-idx3-ubyte",
  "t10k-labels-idx1-ubyte",
];

/** The path of the IDX file `name` in `folder`, under any of the spellings in circulation. */
async function findFile(folder: string, name: string): Promise<string | undefined> {
  for (const spelling of [name, name.replace("-idx", ".idx")].flatMap((stem) => [stem, `${stem}.gz`])) {
    const path = join(folder, spelling);
    if (await Deno.stat(path).then((info) => info.isFile, () => false)) return path;
  }
}

async function readIdx(folder: string, name: string): Promise<NDArray> {
  const path = await findFile(folder, name);
  if (!path) throw new Error(`${folder} has no ${name} or ${name}.gz; name a folder that holds ${FILES.join(", ")}`);
  return await io.load<NDArray>(path);
}

async function readExamples(folder: string, imagesName: string, labelsName: string): Promise<Examples> {
  const pixels = await readIdx(folder, imagesName), labels = await readIdx(folder, labelsName);
  if (pixels.ndim !== 3 || labels.ndim !== 1 || pixels.shape[0] !== labels.size || pixels.size === 0) {
    throw new RangeError(
      `${imagesName} has the shape [${pixels.shape}] and ${labelsName} has [${labels.shape}]; ` +
        `they should be [count,height,width] and [count], with at least one image`,
    );
  }
  const highest = np.max(labels).item();
  if (highest >= CLASSES) throw new RangeError(`${labelsName} has the label ${highest}; labels must be 0 to 9`);
  return { images: pixels.div(255).astype(np.float32), labels: labels.astype(np.int32) };
}

/** The data set in `folder`, which holds MNIST's four IDX files or files like them. */
export async function loadFolder(folder: string): Promise<Dataset> {
  const train = await readExamples(folder, FILES[0], FILES[1]), test = await readExamples(folder, FILES[2], FILES[3]);
  const [trainSize, testSize] = [train, test].map(({ images }) => images.shape.slice(1).join("x"));
  if (trainSize !== testSize) {
    throw new RangeError(`${folder} has training images of ${trainSize} but test images of ${testSize}; use one set`);
  }
  return { train, test };
}

function cacheFolder(): string {
  const home = join(Deno.env.get("HOME") ?? ".", ".cache");
  return join(Deno.env.get("XDG_CACHE_HOME") || Deno.env.get("LOCALAPPDATA") || home, "jaxts", "mnist");
}

async function download(url: string, path: string): Promise<void> {
  console.log(`Downloading ${url}`);
  const response = await fetch(url, { signal: AbortSignal.timeout(DOWNLOAD_TIMEOUT_MS) });
  const bytes = await response.bytes();
  if (!response.ok) throw new Error(`${url} answered ${response.status}`);
  // Only a whole, valid file may enter the cache: not a portal's login page, nor an interrupted write.
  await io.load(bytes);
  await Deno.writeFile(`${path}.${Deno.pid}`, bytes);
  await Deno.rename(`${path}.${Deno.pid}`, path);
}

/** MNIST, downloaded into the cache on first use from `MNIST_URL`, if set. Says why, and gives `null`, on failure. */
export async function loadMnist(): Promise<Dataset | null> {
  const folder = cacheFolder(), base = (Deno.env.get("MNIST_URL") ?? MNIST_URL).replace(/\/?$/, "/");
  try {
    await Deno.mkdir(folder, { recursive: true });
    for (const name of FILES) {
      if (!await findFile(folder, name)) await download(`${base}${name}.gz`, join(folder, `${name}.gz`));
    }
  } catch (error) {
    console.log(`MNIST could not be downloaded; is there no network? (${(error as Error).message})`);
    return null;
  }
  return await loadFolder(folder);
}

/** The bundled 8x8 digits; `examples/data/README.md` credits them. Every fifth is held out for testing. */
export async function loadDigits(): Promise<Dataset> {
  const table = await io.load<NDArray>(new URL("../data/digits.npy.gz", import.meta.url));
  const isTest = np.arange(table.shape[0]).mod(5).eq(0);
  const examples = (rows: NDArray): Examples => ({
    images: rows.get(":", ":64").div(16).reshape([-1, 8, 8]),
    labels: rows.get(":", 64).astype(np.int32),
  });
  return { train: examples(table.get(isTest.not())), test: examples(table.get(isTest)) };
}

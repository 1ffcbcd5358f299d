/**
 * Rewrites the tables of docs/performance.md, and its chart, from the lines that measure.ts and peers.py print.
 *
 *     deno run -A bench/render.ts FILE...
 */
import * as Plot from "@observablehq/plot";
import { parseHTML } from "linkedom";
import type { Device } from "./benchmark.ts";
import type { Measurement } from "./measure.ts";

const DOCS = new URL("../docs/", import.meta.url);
const DEVICES: readonly Device[] = ["wasm", "webgpu"];
const COLOURS: Readonly<Record<string, string>> = {
  "jax-js": "#0072b2",
  "TensorFlow.js": "#e69f00",
  "JAX": "#d55e00",
  "NumPy": "#999999",
};

const measurements: Measurement[] = Deno.args.flatMap((path) => Deno.readTextFileSync(path).split("\n"))
  .filter((line) => line.startsWith('{"workload"')).map((line) => JSON.parse(line));

/** Of several measurements of one thing, the one with the median time counts. A failure is the slowest. */
function find(device: Device, workload: string, contender: string): Measurement | undefined {
  const rows = measurements
    .filter((row) => row.device === device && row.workload === workload && row.contender === contender)
    .sort((a, b) => (a.ms ?? Number.MAX_VALUE) - (b.ms ?? Number.MAX_VALUE));
  return rows[rows.length >> 1];
}

const workloadsWith = (device: Device, contender: string): string[] => [
  ...new Set(
    measurements.filter((row) => row.device === device && row.contender === contender).map((row) => row.workload),
  ),
];

const rounded = (value?: number): string => value === undefined ? "" : String(Number(value.toPrecision(3)));

function time(row?: Measurement): string {
  if (!row?.failure) return rounded(row?.ms);
  return row.failure.startsWith("over") ? "too slow" : row.failure.includes("first contender") ? "wrong" : "fails";
}

function table(header: readonly string[], rows: readonly string[][]): string {
  return [header, header.map((_, i) => i === 0 ? "---" : "--:"), ...rows].map((cells) => `| ${cells.join(" | ")} |`)
    .join("\n");
}

function tables(device: Device): Record<string, string> {
  const workloads = workloadsWith(device, "jax-js");
  const names = ["jaxts", "jaxts, donating", ...Object.keys(COLOURS)].filter((name) =>
    workloadsWith(device, name).length > 0
  );
  const times = workloads.map((workload) => {
    const [ours, peer] = ["jaxts", "jax-js"].map((name) => find(device, workload, name)?.ms);
    return [
      workload,
      ...names.map((name) => time(find(device, workload, name))),
      ours && peer ? `${rounded(peer / ours)}x` : "",
    ];
  });
  const costs = workloads.map((workload) => {
    const rows = ["jaxts", "jax-js", "TensorFlow.js", "JAX"].map((name) => find(device, workload, name));
    const memory = [...rows.slice(0, 3).map((row) => row?.peakMb), ...device === "webgpu" ? [rows[0]?.deviceMb] : []];
    return [
      workload,
      ...[rows.map((row) => row?.firstCallMs), memory].map((cells) =>
        cells.map((x) => x?.toFixed(0) ?? "–").join(" / ")
      ),
    ];
  });
  return {
    [`${device} times`]: table(["Workload", ...names, "jax-js ÷ jaxts"], times),
    [`${device} costs`]: table(["Workload", "First call, ms", "Peak memory, MiB"], costs),
  };
}

function chart(devices: readonly Device[]): string {
  const points = devices.flatMap((device) =>
    workloadsWith(device, "jax-js").flatMap((workload) =>
      Object.keys(COLOURS).map((peer) => ({
        device,
        workload,
        peer,
        ratio: find(device, workload, peer)?.ms! / find(device, workload, "jaxts")?.ms!,
      }))
    )
  ).filter(({ ratio }) => ratio > 0);
  const { document } = parseHTML("<html></html>") as unknown as Plot.PlotOptions;
  const key = Object.keys(COLOURS).map((peer, i) =>
    Plot.text([`● ${peer}`], {
      fx: () => devices[0],
      fill: COLOURS[peer],
      frameAnchor: "top-left",
      dx: 120 * i - 220,
      dy: -44,
      fontSize: 12,
    })
  );
  const svg = Plot.plot({
    document,
    width: 960,
    marginLeft: 230,
    marginTop: 56,
    marginBottom: 40,
    style: { color: "black" },
    x: {
      type: "log",
      grid: true,
      ticks: [0.1, 1, 10, 100, 1000],
      tickFormat: (x: number) => `${x}x`,
      label: "Peer's time ÷ jaxts's time: right of the line, jaxts is faster",
    },
    y: { label: null, grid: true, domain: [...new Set(points.map(({ workload }) => workload))] },
    fx: { label: null, padding: 0.15 },
    color: { domain: Object.keys(COLOURS), range: Object.values(COLOURS) },
    marks: [Plot.ruleX([1]), Plot.dot(points, { x: "ratio", y: "workload", fx: "device", fill: "peer", r: 4 }), ...key],
  }).outerHTML;
  return svg.replace(
    /^<svg([^>]*)>/,
    '<svg xmlns="http://www.w3.org/2000/svg"$1><rect width="100%" height="100%" fill="white"/>',
  );
}

const devices = DEVICES.filter((device) => workloadsWith(device, "jax-js").length > 0);
if (devices.length === 0) throw new Error("No comparisons were read; name the files that `deno task measure` wrote");
let page = Deno.readTextFileSync(new URL("performance.md", DOCS));
for (const [name, text] of devices.flatMap((device) => Object.entries(tables(device)))) {
  page = page.replace(new RegExp(`(<!-- ${name} -->)[^]*?(<!-- end -->)`), `$1\n\n${text}\n\n$2`);
}
Deno.writeTextFileSync(new URL("performance.md", DOCS), page);
// The chart has a panel for each device, and one device's figures must not erase the other's.
if (devices.length === DEVICES.length) Deno.writeTextFileSync(new URL("performance.svg", DOCS), chart(devices));
else console.log(`Only ${devices[0]} was measured, so the chart stays as it is.`);

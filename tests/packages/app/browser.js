/** In Node: bundles the page, serves it on loopback, and trains in Chromium. Takes the browser, device and isolation. */
import { once } from "node:events";
import { createServer } from "node:http";
import process from "node:process";
import { build } from "esbuild";
import { chromium } from "playwright-core";

const [executablePath, device, isolation] = process.argv.slice(2);
const ISOLATING = { "Cross-Origin-Opener-Policy": "same-origin", "Cross-Origin-Embedder-Policy": "require-corp" };
const PAGE = '<!doctype html><link rel="icon" href="data:,"><script type="module" src="page.js"></script>';

const bundle = await build({ entryPoints: ["page.js"], bundle: true, minify: true, format: "esm", write: false });
const server = createServer((request, response) => {
  const [type, body] = request.url === "/" ? ["text/html", PAGE] : ["text/javascript", bundle.outputFiles[0].text];
  response.writeHead(200, { "Content-Type": type, ...isolation === "isolated" ? ISOLATING : {} }).end(body);
});
await once(server.listen(0, "127.0.0.1"), "listening");

// These give WebGPU on SwiftShader, the software GPU that comes with Chromium.
const gpuFlags = ["--enable-unsafe-webgpu", "--use-webgpu-adapter=swiftshader"];
const args = ["--disable-quic", ...device === "webgpu" ? gpuFlags : ["--disable-gpu"]];
const browser = await chromium.launch({ executablePath, args, timeout: 0 });
try {
  const page = await browser.newPage(), complaints = bundle.warnings.map(({ text }) => text);
  page.on("pageerror", (error) => complaints.push(error.message));
  page.on("console", (message) => message.type() === "error" && complaints.push(message.text()));
  await page.goto(`http://127.0.0.1:${server.address().port}/`, { timeout: 0 });
  if (complaints.length > 0) throw new Error(complaints.join("\n"));
  const report = await page.evaluate((name) => globalThis.use(name), device);
  console.log(JSON.stringify(report && { ...report, complaints }));
} finally {
  await browser.close();
  server.close();
}

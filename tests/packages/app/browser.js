/**
 * In Node: bundles a module, serves it on loopback, runs it in Chromium, and prints what it logs. The arguments are the
 * browser, the module, and any of `isolated` and `webgpu`, which the page finds in `location.search` too.
 */
import { once } from "node:events";
import { createServer } from "node:http";
import process from "node:process";
import { build } from "esbuild";
import { chromium } from "playwright-core";

const [executablePath, entry, ...features] = process.argv.slice(2);
const ISOLATING = { "Cross-Origin-Opener-Policy": "same-origin", "Cross-Origin-Embedder-Policy": "require-corp" };
/** These give WebGPU on SwiftShader, the software GPU that comes with Chromium. */
const GPU_FLAGS = ["--enable-unsafe-webgpu", "--use-webgpu-adapter=swiftshader"];
const PAGE = '<!doctype html><link rel="icon" href="data:,">';

const bundle = await build({ entryPoints: [entry], bundle: true, minify: true, format: "esm", write: false });
const server = createServer(({ url }, response) => {
  const [type, body] = url === "/bundle.js" ? ["text/javascript", bundle.outputFiles[0].text] : ["text/html", PAGE];
  response.writeHead(200, { "Content-Type": type, ...features.includes("isolated") ? ISOLATING : {} }).end(body);
});
await once(server.listen(0, "127.0.0.1"), "listening");

const args = ["--disable-quic", ...features.includes("webgpu") ? GPU_FLAGS : ["--disable-gpu"]];
const browser = await chromium.launch({ executablePath, args, timeout: 0 });
try {
  const page = await browser.newPage(), complaints = bundle.warnings.map(({ text }) => text);
  page.on("pageerror", (error) => complaints.push(error.message));
  page.on("console", (message) => message.type() === "error" && complaints.push(message.text()));
  await page.goto(`http://127.0.0.1:${server.address().port}/?${features.join("&")}`, { timeout: 0 });
  const lines = await page.evaluate(async (path) => {
    const logged = [];
    console.log = (...values) => logged.push(values.join(" "));
    await import(path);
    return logged;
  }, "/bundle.js");
  if (complaints.length > 0) throw new Error(complaints.join("\n"));
  console.log(lines.join("\n"));
} finally {
  await browser.close();
  server.close();
}

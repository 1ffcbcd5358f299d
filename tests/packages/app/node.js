/** Trains in Node, on the device that the argument names. `tsc` has compiled the program. */
import process from "node:process";
import { train } from "./compiled/train.js";

const device = process.argv[2];
const options = device === "webgpu" ? { device, gpu: (await import("webgpu")).create([]) } : { device };
console.log(JSON.stringify(await train(options)));

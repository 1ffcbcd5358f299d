/** Trains in Deno, on the device that the argument names. */
import { train } from "./train.ts";

console.log(JSON.stringify(await train({ device: Deno.args[0] })));

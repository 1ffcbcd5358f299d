/**
 * Runs one program across processes and hosts, on MPI: start it with `mpirun`, call {@linkcode initialize}, and `pmap`
 * spans them all. MPI is loaded only then, so importing this needs no permission.
 * @module
 */
import "../../numpy/methods.ts";

export { broadcast, type BroadcastOptions } from "./broadcast.ts";
export { initialize, type InitializeOptions, isInitialized, processCount, processIndex, shutdown } from "./job.ts";

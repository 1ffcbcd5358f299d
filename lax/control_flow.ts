/** Loops and branches that are compiled, and that work under every transform. */
export { associativeScan, type AssociativeScanOptions } from "./control/associative_scan.ts";
export { cond, switch } from "./control/branches.ts";
export { foriLoop, type ForiLoopOptions, whileLoop } from "./control/loops.ts";
export { map, type MapOptions, scan, type ScanOptions } from "./control/scan.ts";

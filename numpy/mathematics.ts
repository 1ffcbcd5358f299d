/** The elementwise functions of `numpy` beyond the everyday ones. */
export * from "./divisibility.ts";
export * from "./floating_point.ts";
export * from "./transcendental.ts";

import { describeConformance } from "./suite.ts";

describeConformance("wasm");

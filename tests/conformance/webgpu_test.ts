import { describeConformance } from "./suite.ts";

describeConformance("webgpu");

/** The one array type that users see. Concrete arrays and every kind of tracer extend it. */
import type { Aval } from "./aval.ts";
import type { ConcreteArray } from "./concrete.ts";
import type { DType } from "./dtype.ts";
import type { TypedArray } from "./host_data.ts";
import type { Shape } from "./shape.ts";

/** An immutable n-dimensional array. */
export abstract class NDArray {
  /** The shape and dtype together. */
  readonly aval: Aval;

  /** @internal */
  constructor(aval: Aval) {
    this.aval = aval;
  }

  /**
   * The array that holds the values. Throws where there is none, saying that it was needed to `purpose`.
   * @internal
   */
  abstract concrete(purpose: string): ConcreteArray;

  /** Frees the memory now instead of when the array is collected. Using the array afterwards throws. */
  abstract dispose(): void;

  /** The length of each axis. */
  get shape(): Shape {
    return this.aval.shape;
  }

  /** The type of the elements. */
  get dtype(): DType {
    return this.aval.dtype;
  }

  /** The number of axes. */
  get ndim(): number {
    return this.aval.shape.length;
  }

  /** The number of elements. */
  get size(): number {
    return this.aval.size;
  }

  /** The name of the device that holds the array. */
  get device(): string {
    return this.concrete("find its device").contents.backend.name;
  }

  /** The elements in row-major order, as the caller's own copy. */
  dataSync(): TypedArray {
    return this.concrete("read its values").readSync();
  }

  /** Like {@linkcode dataSync}, and works where a GPU can only be read asynchronously. */
  async data(): Promise<TypedArray> {
    return await this.concrete("read its values").read();
  }

  /** Resolves once the array has been computed, and rejects if that failed. */
  async blockUntilReady(): Promise<this> {
    await this.concrete("wait for it").ready();
    return this;
  }

  /** Lets `using` dispose of the array. */
  [Symbol.dispose](): void {
    this.dispose();
  }
}

/** Mistakes that the declarations must catch. Declarations that had decayed to `any` would let them through. */
import { grad, jit, type NDArray, numpy as np, random } from "@x/jaxts";

const x = np.ones([2]);
// @ts-expect-error: the option is spelt keepdims.
np.sum(x, { keepDims: true });
// @ts-expect-error: there is no such dtype.
random.normal(random.key(0), [2], "float31");
// @ts-expect-error: `jit` keeps the types of its function.
jit((a: NDArray) => a.neg())("x");
// @ts-expect-error: a gradient has the type of its argument.
grad((params: { w: NDArray }) => params.w.sum())({ w: x }).b;

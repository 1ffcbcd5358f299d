/** Common losses. Each gives one value for each element, or for each row of classes; take the mean yourself. */
import type { NDArray } from "../../core/array.ts";
import { isInteger } from "../../core/dtype.ts";
import { isWeakNumber, isWhole, numberAs } from "../../core/numbers.ts";
import { readOptions, type Rest } from "../../core/options.ts";
import { sameShape, showShape } from "../../core/shape.ts";
import { refuseOptions } from "../../core/stray_options.ts";
import { toAxis } from "../../lax/operands.ts";
import * as np from "../../numpy/mod.ts";
import { logSigmoid, logSoftmax, oneHot } from "../nn/mod.ts";
import type { Scalar } from "./transformation.ts";

/** `predictions - targets`. Broadcasting `[n]` against `[n, 1]` is a classic silent bug, so shapes must be equal. */
function errors(caller: string, predictions: np.ArrayLike, targets?: np.ArrayLike | null): NDArray {
  if (targets === undefined || targets === null) return np.asarray(predictions);
  const [have, want] = [predictions, targets].map((x) => np.shape(x));
  if (sameShape(have, want)) return np.subtract(predictions, targets);
  throw new TypeError(
    `optim.${caller}: the predictions have the shape ${showShape(have)} and the targets ${showShape(want)}; ` +
      `reshape one to match the other`,
  );
}

/** `(predictions - targets) ** 2`. */
export function squaredError(predictions: np.ArrayLike, targets?: np.ArrayLike | null): NDArray {
  refuseOptions("optim.squaredError", arguments, 2);
  return np.square(errors("squaredError", predictions, targets));
}

/** Half the squared error. */
export function l2Loss(predictions: np.ArrayLike, targets?: np.ArrayLike | null): NDArray {
  refuseOptions("optim.l2Loss", arguments, 2);
  return np.square(errors("l2Loss", predictions, targets)).div(2);
}

/** The options of {@linkcode huberLoss}. */
export interface HuberOptions {
  /** What the predictions should be; zeros by default. */
  targets?: np.ArrayLike | null;
  /** The error at which the loss turns from quadratic to linear; 1 by default. */
  delta?: Scalar;
}

/** Half the squared error near zero, growing only linearly beyond `delta`. */
export function huberLoss(
  predictions: np.ArrayLike,
  ...rest: Rest<HuberOptions, ["targets", "delta"]>
): NDArray {
  const { targets, delta = 1 } = readOptions<HuberOptions>("optim.huberLoss", rest, ["targets", "delta"]);
  const size = np.abs(errors("huberLoss", predictions, targets)), near = np.minimum(size, delta);
  return np.square(near).div(2).add(size.sub(near).mul(delta));
}

/** `log(cosh(predictions - targets))`, without overflow. */
export function logCosh(predictions: np.ArrayLike, targets?: np.ArrayLike | null): NDArray {
  refuseOptions("optim.logCosh", arguments, 2);
  const error = errors("logCosh", predictions, targets);
  return np.logaddexp(error, error.neg()).sub(Math.LN2);
}

/** `max(0, 1 - outputs * targets)`, for targets of -1 and 1. */
export function hingeLoss(outputs: np.ArrayLike, targets: np.ArrayLike): NDArray {
  refuseOptions("optim.hingeLoss", arguments, 2);
  return np.maximum(0, np.subtract(1, np.multiply(outputs, targets)));
}

/** The cross-entropy of `sigmoid(logits)` against `labels`, which are probabilities. */
export function sigmoidBinaryCrossEntropy(logits: np.ArrayLike, labels: np.ArrayLike): NDArray {
  refuseOptions("optim.sigmoidBinaryCrossEntropy", arguments, 2);
  const positive = logSigmoid(logits), p = np.asarray(labels).astype(positive.dtype);
  return p.sub(1).mul(logSigmoid(np.negative(logits))).sub(p.mul(positive));
}

/** The options of the losses that compare distributions. */
export interface ClassAxisOptions {
  /** The axis of the classes; the last by default. */
  axis?: number;
}

function classAxis(caller: string, rest: readonly unknown[]): number {
  return readOptions<ClassAxisOptions>(`optim.${caller}`, rest, ["axis"]).axis ?? -1;
}

/** The cross-entropy of `softmax(logits)` against `labels`, which are distributions such as one-hot rows. */
export function softmaxCrossEntropy(
  logits: np.ArrayLike,
  labels: np.ArrayLike,
  ...rest: Rest<ClassAxisOptions, ["axis"]>
): NDArray {
  const axis = classAxis("softmaxCrossEntropy", rest);
  return logSoftmax(logits, axis).mul(labels).sum(axis).neg();
}

/** A whole number serves as a class, as it does as an index. */
function asClasses(labels: np.ArrayLike): NDArray {
  return isWeakNumber(labels) && isWhole(labels) ? numberAs(labels, np.int32) : np.asarray(labels);
}

/** The cross-entropy of `softmax(logits)` against `labels`, which are class numbers. One out of range gives NaN. */
export function softmaxCrossEntropyWithIntegerLabels(
  logits: np.ArrayLike,
  labels: np.ArrayLike,
  ...rest: Rest<ClassAxisOptions, ["axis"]>
): NDArray {
  const name = "softmaxCrossEntropyWithIntegerLabels";
  const scores = np.moveaxis(logits, classAxis(name, rest), -1), classes = asClasses(labels);
  const rows = scores.shape.slice(0, -1), count = scores.shape.at(-1)!;
  if (!isInteger(classes.dtype) || !sameShape(classes.shape, rows)) {
    throw new TypeError(
      `optim.${name}: the logits ${scores.aval} need integer labels of shape ${
        showShape(rows)
      }, not ${classes.aval}; ` +
        `convert with astype(np.int32), or use softmaxCrossEntropy for one-hot labels`,
    );
  }
  // Selecting by comparison, not by a gather, keeps the loss and its gradient in the softmax's kernel.
  const isLabel = oneHot(classes, count, { dtype: np.bool });
  const isKnown = classes.astype(np.uint32).lt(count);
  return np.where(isKnown, np.where(isLabel, logSoftmax(scores), 0).sum(-1).neg(), NaN);
}

/** The Kullback-Leibler divergence from the distributions whose logarithms are `logPredictions` to `targets`. */
export function klDivergence(
  logPredictions: np.ArrayLike,
  targets: np.ArrayLike,
  ...rest: Rest<ClassAxisOptions, ["axis"]>
): NDArray {
  const isZero = np.equal(targets, 0);
  const ratio = np.where(isZero, 0, np.log(np.where(isZero, 1, targets)).sub(logPredictions));
  return ratio.mul(targets).sum(classAxis("klDivergence", rest));
}

/** The options of {@linkcode cosineSimilarity}. */
export interface CosineSimilarityOptions extends ClassAxisOptions {
  /** A floor for each squared norm; 0 by default. */
  epsilon?: number;
}

/** The cosine of the angle between the vectors along the last axis. */
export function cosineSimilarity(a: np.ArrayLike, b: np.ArrayLike, ...rest: Rest<CosineSimilarityOptions>): NDArray {
  const { epsilon = 0, axis = -1 } = readOptions<CosineSimilarityOptions>("optim.cosineSimilarity", rest, [], [
    "epsilon",
    "axis",
  ]);
  const unit = (x: np.ArrayLike): NDArray =>
    np.divide(x, np.sqrt(np.maximum(np.square(x).sum(axis, { keepdims: true }), epsilon)));
  return unit(a).mul(unit(b)).sum(axis);
}

/** One-hot `labels`, moved the share `alpha` of the way towards the uniform distribution. */
export function smoothLabels(labels: np.ArrayLike, alpha: Scalar, ...rest: Rest<ClassAxisOptions, ["axis"]>): NDArray {
  const shape = np.shape(labels), axis = toAxis("optim.smoothLabels", classAxis("smoothLabels", rest), shape.length);
  return np.subtract(labels, np.multiply(labels, alpha)).add(np.divide(alpha, shape[axis]));
}

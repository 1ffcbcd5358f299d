/**
 * Probability distributions, and a few statistics of samples, as in `jax.scipy.stats`.
 * @module
 */
export {
  beta,
  chi2,
  expon,
  f,
  gamma,
  pareto,
  truncnorm,
  uniform,
  vonmises,
  wrapcauchy,
} from "./distributions/bounded.ts";
export { bernoulli, betabinom, binom, geom, nbinom, poisson } from "./distributions/discrete.ts";
export type { Density, Distribution, Mass, Quantiles, Statistic, Tails } from "./distributions/family.ts";
export * from "./distributions/kernel_density.ts";
export * from "./distributions/samples.ts";
export { cauchy, gennorm, gumbelL, gumbelR, laplace, logistic, norm, t } from "./distributions/unbounded.ts";
export { dirichlet, multinomial, multivariateNormal } from "./distributions/vectors.ts";

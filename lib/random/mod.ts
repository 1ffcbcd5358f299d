/**
 * Random numbers from explicit keys. A key is a `uint32[2]` array, and the streams are JAX's default Threefry, so the
 * same seed gives the same values here and there. Use a key once: derive new ones with `split` or `foldIn`.
 * @module
 */
export { categorical, choice, permutation } from "./choice.ts";
export type { CategoricalOptions, ChoiceOptions, PermutationOptions } from "./choice.ts";
export { binomial, geometric, multinomial, type MultinomialOptions, poisson } from "./counts.ts";
export { ball, type BallOptions, beta, chisquare, f, gamma, generalizedNormal, loggamma, t } from "./gamma.ts";
export {
  cauchy,
  exponential,
  gumbel,
  laplace,
  logistic,
  pareto,
  rayleigh,
  triangular,
  weibullMin,
} from "./inversion.ts";
export type { GumbelMode, GumbelOptions } from "./inversion.ts";
export { clone, foldIn, key, keyData, keyImpl, PRNGKey, split, wrapKeyData } from "./keys.ts";
export type { KeyOptions, SplitOptions } from "./keys.ts";
export { dirichlet, multivariateNormal, orthogonal } from "./multivariate.ts";
export type { DirichletOptions, MultivariateNormalOptions, OrthogonalOptions } from "./multivariate.ts";
export {
  doubleSidedMaxwell,
  lognormal,
  type LognormalOptions,
  maxwell,
  normal,
  truncatedNormal,
  wald,
} from "./normal.ts";
export type { SampleOptions, Sampler } from "./sampler.ts";
export { bernoulli, bits, rademacher, randint, uniform } from "./uniform.ts";
export type { BernoulliOptions, RandintOptions, UniformOptions } from "./uniform.ts";

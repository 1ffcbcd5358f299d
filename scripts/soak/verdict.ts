/** Decides whether a series of memory readings is flat. */

/** Peaks vary by about this much with the moment of a garbage collection. */
const NOISE = 1.1;

/** The largest of the first, the middle and the last third of `readings`. */
export function peaksByThirds(readings: readonly number[]): number[] {
  const boundary = (third: number): number => Math.round(third * readings.length / 3);
  return [0, 1, 2].map((third) => Math.max(...readings.slice(boundary(third), boundary(third + 1))));
}

/** Whether the last third needed no more than the time before it, in which the caches fill. */
export function isFlat(readings: readonly number[]): boolean {
  const [first, middle, last] = peaksByThirds(readings);
  return last <= NOISE * Math.max(first, middle);
}

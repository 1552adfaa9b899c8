import { setTimeout as sleep } from "node:timers/promises"

export const quantile = (samples, share) =>
  samples.toSorted((a, b) => a - b)[Math.min(samples.length - 1, Math.floor(samples.length * share))]

export const median = (samples) => quantile(samples, 0.5)

export const heapInUse = async () => {
  for (let pass = 0; pass < 3; pass++) {
    await sleep(50)
    globalThis.gc()
  }
  return process.memoryUsage().heapUsed
}

/** Times a turn. One that gives the wrong reply ends the benchmark, so that a failure never counts as fast. */
export const timed = async (expected, turn) => {
  const start = performance.now()
  const reply = await turn()
  const millis = performance.now() - start
  if (reply !== expected)
    throw new Error(`Expected ${String(expected).slice(0, 40)}, but the turn gave ${String(reply).slice(0, 200)}`)
  return millis
}

/** Samples each side once a round, in rotating order, so that all meet the same load. */
export const alternate = async (sides, { rounds, warmUp = 3 }) => {
  const names = Object.keys(sides)
  const samples = Object.fromEntries(names.map((name) => [name, []]))
  for (let round = -warmUp; round < rounds; round++) {
    for (const at of names.keys()) {
      const name = names.at((at + round) % names.length)
      const value = await sides[name]()
      if (round >= 0) samples[name].push(value)
    }
  }
  return samples
}

const figure = (value) => value.toFixed(value < 10 ? 2 : value < 100 ? 1 : 0)
const summary = (samples, unit) =>
  `${figure(median(samples))} ${unit}${samples.length >= 10 ? ` (p95 ${figure(quantile(samples, 0.95))})` : ""}`

export const header = "| measure | ours | baseline | ratio | target | met |\n| --- | --- | --- | --- | --- | --- |"

/** Prints one row of the table: the ratio of two medians against its target. */
export const report = (measure, ours, [baseline, theirs], { atMost, atLeast, unit = "ms" } = {}) => {
  const ratio = median(ours) / median(theirs)
  const target = atMost ? `≤ ${atMost}` : atLeast ? `≥ ${atLeast}` : "none"
  const met = target === "none" ? "" : ratio <= (atMost ?? Infinity) && ratio >= (atLeast ?? 0) ? "yes" : "NO"
  console.log(
    `| ${measure} | ${summary(ours, unit)} | ${baseline}: ${summary(theirs, unit)} | ${ratio.toFixed(2)} | ${target} | ${met} |`,
  )
}

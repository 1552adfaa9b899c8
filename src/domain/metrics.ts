import * as Metric from "effect/Metric"

export const turns = Metric.counter("copilot_turns", { description: "Turns, by outcome", incremental: true })
export const tokens = Metric.counter("copilot_tokens", { description: "Tokens, by type", incremental: true })
export const rebuilds = Metric.counter("copilot_rebuilds", {
  description: "New SDK sessions, by reason",
  incremental: true,
})
export const runtimes = Metric.counter("copilot_runtimes", { description: "Runtimes in the pool" })

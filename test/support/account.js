// A scripted account with a model on each wire, one that costs nothing, and one that its policy forbids.

export const pricedModels = [
  { id: "thrifty", prices: { input: 20, cachedInput: 2, output: 100 }, multiplier: 0.33 },
  {
    id: "gpt-5.4",
    wire: "responses",
    efforts: ["none", "low", "medium", "high", "xhigh"],
    prices: { input: 250, cachedInput: 25, output: 1500 },
  },
  {
    id: "claude-opus-4.6",
    wire: "messages",
    efforts: ["low", "medium", "high", "max"],
    prices: { input: 500, cachedInput: 50, output: 2500 },
    multiplier: 3,
  },
  { id: "gratis", prices: { input: 0, output: 0 }, multiplier: 0 },
  { id: "forbidden", disabled: true },
  // GitHub lists it, and the runtime has retired it.
  { id: "gpt-4.1" },
]

/** Its limits are a tenth of a real model's, so that a test reaches them sooner. */
export const tiered = {
  id: "claude-opus-4.7",
  wire: "messages",
  promptLimit: 20_000,
  prices: { input: 500, cachedInput: 50, cacheWrite: 625, output: 2500 },
  longContext: { promptLimit: 93_600, prices: { input: 1000, cachedInput: 100, cacheWrite: 1250, output: 3750 } },
}

export const onEachWire = ["thrifty", "gpt-5.4", "claude-opus-4.6"]

/** To the billionth, which is as fine as GitHub bills. */
export const sumOf = (bills) => bills.reduce((sum, { amount }) => sum + Math.round(amount * 1e9), 0) / 1e9

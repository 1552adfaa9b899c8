import type { Prices } from "../domain/account/Model.ts"

/** A model that the scripted account has besides its own. */
export interface ExtraModel {
  readonly id: string
  readonly contextWindow?: number
  readonly promptLimit?: number
  readonly wire?: "completions" | "responses" | "messages"
  readonly efforts?: ReadonlyArray<string>
  readonly prices?: Prices
  /** A second tier. A request past `promptLimit` is billed at its prices. */
  readonly longContext?: { readonly promptLimit: number; readonly prices?: Prices }
  readonly multiplier?: number
  readonly disabled?: boolean
  readonly structuredOutputs?: boolean
  /** What it does with a cache mark for an hour, on Anthropic's wire. One that ignores it silently books no lifetime. */
  readonly longCache?: "honoured" | "refused" | "ignored" | "ignored-silently"
  /** How long its cache lasts on the other wires. By default a day. */
  readonly cacheMinutes?: number
}

const usualPrices: Prices = { input: 100, cachedInput: 10, output: 500 }
const usualLimit = 120_000

const endpoints = {
  completions: ["/chat/completions"],
  responses: ["/responses", "ws:/responses"],
  messages: ["/v1/messages"],
}

/** The prices of a request with this many tokens. */
export const pricesFor = (model: ExtraModel, tokens: number): Prices => {
  const { prices = usualPrices, promptLimit = usualLimit, longContext } = model
  return (tokens > promptLimit && longContext?.prices) || prices
}

const tierOf = ({ input, cachedInput, cacheWrite = 0, output }: Prices, limit: number) => ({
  input_price: input,
  cache_read_price: cachedInput,
  cache_write_price: cacheWrite,
  output_price: output,
  max_prompt_tokens: limit,
})

/** A model as GitHub's `/models` has it. On a plan that has only `auto`, none is in the picker. */
export const catalogEntry = (model: ExtraModel, inPicker: boolean): object => {
  const { id, efforts = [], wire = "completions", multiplier = 1, promptLimit = usualLimit, longContext } = model
  const longest = longContext?.promptLimit ?? promptLimit
  const { contextWindow = longContext ? longest + 64_000 : 128_000 } = model
  const token_prices = {
    batch_size: 1e6,
    default: tierOf(pricesFor(model, 0), promptLimit),
    ...(longContext && { long_context: tierOf(pricesFor(model, longest), longest) }),
  }
  return {
    id,
    name: id,
    object: "model",
    model_picker_enabled: inPicker,
    supported_endpoints: endpoints[wire],
    billing: { multiplier, token_prices },
    ...(model.disabled && { policy: { state: "disabled" } }),
    capabilities: {
      type: "chat",
      supports: {
        vision: true,
        tool_calls: true,
        streaming: true,
        structured_outputs: model.structuredOutputs ?? true,
        ...(efforts.length > 0 && { reasoning_effort: efforts }),
      },
      limits: { max_context_window_tokens: contextWindow, max_prompt_tokens: longest, max_output_tokens: 8000 },
    },
  }
}

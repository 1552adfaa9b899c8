import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { maybe } from "../../domain/maybe.ts"
import { type AccountModel, type ListedModel, type Prices, withAuto } from "../../domain/Model.ts"

const TokenPrices = Schema.Struct({
  batch_size: maybe(Schema.Number),
  default: maybe(
    Schema.Struct({
      input_price: maybe(Schema.Number),
      output_price: maybe(Schema.Number),
      cache_read_price: maybe(Schema.Number),
      cache_price: maybe(Schema.Number),
    }),
  ),
})

const pricesOf = ({ batch_size: batch = 1e6, default: tier }: typeof TokenPrices.Type = {}): Prices | undefined => {
  const { input_price: input, output_price: output, cache_price, cache_read_price: cached = cache_price } = tier ?? {}
  if (input === undefined || output === undefined) return undefined
  // A model that costs nothing may have a batch of no tokens.
  const perMillion = (price: number) => price && price * (1e6 / batch)
  return { input: perMillion(input), cachedInput: cached && perMillion(cached), output: perMillion(output) }
}

/** As GitHub lists it. The runtime's own list has the efforts in a field of their own. */
const decodeModel = Schema.decodeUnknownOption(
  Schema.Struct({
    id: Schema.String,
    name: maybe(Schema.String),
    policy: maybe(Schema.Struct({ state: maybe(Schema.String) })),
    billing: maybe(Schema.Struct({ multiplier: maybe(Schema.Number), token_prices: maybe(TokenPrices) })),
    supportedReasoningEfforts: maybe(Schema.Array(Schema.String)),
    capabilities: maybe(
      Schema.Struct({
        supports: maybe(
          Schema.Struct({
            vision: maybe(Schema.Boolean),
            reasoning_effort: maybe(Schema.Array(Schema.String)),
            structured_outputs: maybe(Schema.Boolean),
          }),
        ),
        limits: maybe(
          Schema.Struct({ max_context_window_tokens: maybe(Schema.Number), max_prompt_tokens: maybe(Schema.Number) }),
        ),
      }),
    ),
  }),
)

export const listedModels = (list: ReadonlyArray<unknown>): Array<ListedModel> =>
  list
    .flatMap((entry) => Option.toArray(decodeModel(entry)))
    .map(({ id, name = id, policy, billing, supportedReasoningEfforts, capabilities: { supports, limits } = {} }) => ({
      id,
      name,
      efforts: supportedReasoningEfforts ?? supports?.reasoning_effort ?? [],
      vision: supports?.vision ?? false,
      structuredOutputs: supports?.structured_outputs ?? false,
      contextWindow: limits?.max_context_window_tokens,
      promptLimit: limits?.max_prompt_tokens ?? limits?.max_context_window_tokens,
      disabled: policy?.state === "disabled",
      prices: pricesOf(billing?.token_prices),
      multiplier: billing?.multiplier,
    }))

export const usableModels = ({ models }: { readonly models: ReadonlyArray<unknown> }): Array<AccountModel> =>
  withAuto(listedModels(models).filter(({ disabled }) => !disabled))

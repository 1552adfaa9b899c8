import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { type AccountModel, type ListedModel, type Prices, withAuto } from "../../domain/account/Model.ts"
import { maybe } from "../../domain/json/nullable.ts"
import type { ListedImages } from "../../domain/wire/imageLimits.ts"

const Tier = Schema.Struct({
  input_price: maybe(Schema.Number),
  output_price: maybe(Schema.Number),
  cache_read_price: maybe(Schema.Number),
  cache_price: maybe(Schema.Number),
  cache_write_price: maybe(Schema.Number),
  max_prompt_tokens: maybe(Schema.Number),
})

const tierLimit = { maxPromptTokens: maybe(Schema.Number) }

const Billing = Schema.Struct({
  multiplier: maybe(Schema.Number),
  token_prices: maybe(
    Schema.Struct({ batch_size: maybe(Schema.Number), default: maybe(Tier), long_context: maybe(Tier) }),
  ),
  // These two are the runtime's own spelling.
  tokenPrices: maybe(Schema.Struct({ ...tierLimit, longContext: maybe(Schema.Struct(tierLimit)) })),
  discountPercent: maybe(Schema.Number),
})

const pricesOf = (tier: typeof Tier.Type = {}, batch = 1e6): Prices | undefined => {
  const { input_price: input, output_price: output, cache_price, cache_read_price: cached = cache_price } = tier
  if (input === undefined || output === undefined) return undefined
  // A model that costs nothing may have a batch of no tokens.
  const perMillion = (price: number) => price && price * (1e6 / batch)
  return {
    input: perMillion(input),
    cachedInput: cached && perMillion(cached),
    // GitHub lists zero for a model that bills a write as plain input.
    cacheWrite: tier.cache_write_price ? perMillion(tier.cache_write_price) : undefined,
    output: perMillion(output),
  }
}

/** `longest` is the limit under `capabilities`. That is the long tier's, and the runtime enforces the default tier's. */
const tiersOf = ({ token_prices: listed, tokenPrices: own }: typeof Billing.Type, longest: number | undefined) => {
  const promptLimit = listed?.default?.max_prompt_tokens || own?.maxPromptTokens || longest
  const longLimit = listed?.long_context?.max_prompt_tokens || own?.longContext?.maxPromptTokens || longest
  const longContext = { promptLimit: longLimit, prices: pricesOf(listed?.long_context, listed?.batch_size) }
  return {
    promptLimit,
    prices: pricesOf(listed?.default, listed?.batch_size),
    ...(longLimit !== promptLimit && { longContext }),
  }
}

/** As GitHub lists it. The runtime's own list has the efforts in a field of their own. */
const decodeModel = Schema.decodeUnknownOption(
  Schema.Struct({
    id: Schema.String,
    name: maybe(Schema.String),
    policy: maybe(Schema.Struct({ state: maybe(Schema.String) })),
    billing: maybe(Billing),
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
    .map(
      ({
        id,
        name = id,
        policy,
        billing = {},
        supportedReasoningEfforts,
        capabilities: { supports, limits } = {},
      }) => ({
        id,
        name,
        efforts: supportedReasoningEfforts ?? supports?.reasoning_effort ?? [],
        vision: supports?.vision ?? false,
        structuredOutputs: supports?.structured_outputs ?? false,
        contextWindow: limits?.max_context_window_tokens,
        ...tiersOf(billing, limits?.max_prompt_tokens ?? limits?.max_context_window_tokens),
        disabled: policy?.state === "disabled",
        multiplier: billing.multiplier,
        discountPercent: billing.discountPercent,
      }),
    )

/** The runtime adds `auto` only to a list that has other models, and a Free or Student plan's has none. */
export const usableModels = ({ models }: { readonly models: ReadonlyArray<unknown> }): Array<AccountModel> =>
  withAuto(
    listedModels(models.length > 0 ? models : [{ id: "auto", name: "Auto" }]).filter(({ disabled }) => !disabled),
  )

/** A model in GitHub's own answer, before the runtime has sifted that. */
export interface GitHubModel {
  readonly id: string
  /** The plan may choose it. */
  readonly inPicker: boolean
  readonly disabled: boolean
  readonly vision: boolean
  readonly images: ListedImages
  /** All that GitHub says of it. */
  readonly entry: unknown
}

const Vision = Schema.Struct({
  max_prompt_images: maybe(Schema.Number),
  max_prompt_image_size: maybe(Schema.Number),
  supported_media_types: maybe(Schema.Array(Schema.String)),
})
const decodeEntry = Schema.decodeUnknownOption(
  Schema.Struct({
    id: Schema.String,
    model_picker_enabled: maybe(Schema.Boolean),
    capabilities: maybe(Schema.Struct({ limits: maybe(Schema.Struct({ vision: maybe(Vision) })) })),
  }),
)
const decodeAnswer = Schema.decodeUnknownOption(
  Schema.fromJsonString(
    Schema.Struct({ data: maybe(Schema.Array(Schema.Unknown)), selected_model: Schema.optional(Schema.Unknown) }),
  ),
)

/** The models of a list, or the one that `auto` has chosen. */
export const githubModels = (answer: string): Array<GitHubModel> =>
  Option.toArray(decodeAnswer(answer))
    .flatMap(({ data = [], selected_model }) => [...data, selected_model])
    .flatMap((entry) =>
      Option.toArray(decodeEntry(entry)).map(({ id, model_picker_enabled: inPicker = true, capabilities }) => {
        const { disabled = false, vision = false } = listedModels([entry])[0] ?? {}
        const {
          max_prompt_images: count,
          max_prompt_image_size: bytes,
          supported_media_types: types,
        } = capabilities?.limits?.vision ?? {}
        return { id, inPicker, disabled, vision, images: { count, bytes, types }, entry }
      }),
    )

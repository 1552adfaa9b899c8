import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { maybe } from "../../domain/maybe.ts"
import type { AccountModel, ListedModel } from "../../domain/Model.ts"

/** As GitHub lists it. The runtime's own list has the efforts in a field of their own. */
const decodeModel = Schema.decodeUnknownOption(
  Schema.Struct({
    id: Schema.String,
    name: maybe(Schema.String),
    policy: maybe(Schema.Struct({ state: maybe(Schema.String) })),
    supportedReasoningEfforts: maybe(Schema.Array(Schema.String)),
    capabilities: maybe(
      Schema.Struct({
        supports: maybe(
          Schema.Struct({ vision: maybe(Schema.Boolean), reasoning_effort: maybe(Schema.Array(Schema.String)) }),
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
    .map(({ id, name = id, policy, supportedReasoningEfforts, capabilities: { supports, limits } = {} }) => ({
      id,
      name,
      efforts: supportedReasoningEfforts ?? supports?.reasoning_effort ?? [],
      vision: supports?.vision ?? false,
      contextWindow: limits?.max_context_window_tokens,
      promptLimit: limits?.max_prompt_tokens ?? limits?.max_context_window_tokens,
      disabled: policy?.state === "disabled",
    }))

export const usableModels = ({ models }: { readonly models: ReadonlyArray<unknown> }): Array<AccountModel> =>
  listedModels(models).flatMap(({ disabled, ...model }) => (disabled ? [] : model))

import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { digest } from "../../domain/digest.ts"
import { maybe } from "../../domain/json/nullable.ts"
import { open } from "../../domain/wire/Dialect.ts"
import type { Sender } from "../../services/Sender.ts"
import type { GitHubModel } from "../sdk/models.ts"

// Each new session asks GitHub which model `auto` is to use. Another model than the last would find its cache empty.

const decodeAnswer = Schema.decodeUnknownOption(
  Schema.fromJsonString(
    open({
      selected_model: open({ id: Schema.String }),
      expires_at: Schema.optional(Schema.Number),
    }),
  ),
)
const decodeQuestion = Schema.decodeUnknownOption(
  Schema.fromJsonString(Schema.Struct({ tier: maybe(Schema.String), has_image: maybe(Schema.Boolean) })),
)

/** The runtime insists on a token. A call that would carry this one goes without. */
export const noAutoToken = "not-chosen-by-auto"

/** The runtime asks again for a token that is about to expire. */
const marginSeconds = 600

/** Keeps a conversation on its model, for one question to `/auto`. `models` are the account's. */
export const keepChoice = (
  { kept, memory }: Sender["auto"],
  { token, question, models }: { token: string; question: string; models: ReadonlyArray<GitHubModel> },
) => {
  const { tier, has_image: needsVision } = Option.getOrUndefined(decodeQuestion(question)) ?? {}
  const listed = models.find(({ id }) => id === kept)
  const wanted = memory.isReleased || (needsVision && !listed?.vision) ? undefined : kept
  const asker = digest(token, tier)

  return {
    /** GitHub's earlier answer, while that holds. */
    earlier: (now: number): string | undefined => {
      const text = memory.answer?.asker === asker ? memory.answer.text : undefined
      const { selected_model: model, expires_at: end = 0 } = Option.getOrUndefined(decodeAnswer(text)) ?? {}
      return model && model.id === wanted && end > now / 1000 + marginSeconds ? text : undefined
    },
    /** If GitHub has chosen another model, the kept one is called by its name and at its price, where the plan allows that. */
    answerFor: (text: string): string => {
      const answer = Option.getOrUndefined(decodeAnswer(text))
      if (answer && wanted && answer.selected_model.id !== wanted && listed?.inPicker && !listed.disabled)
        return JSON.stringify({ ...answer, selected_model: listed.entry, session_token: noAutoToken })
      Object.assign(memory, { answer: { text, asker }, isReleased: false })
      return text
    },
  }
}

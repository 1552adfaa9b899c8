import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { digest } from "../../domain/digest.ts"
import { maybe } from "../../domain/json/nullable.ts"
import { open } from "../../domain/wire/Dialect.ts"
import type { Sender } from "../../services/Sender.ts"
import type { GitHubModel } from "../sdk/models.ts"

// Each new session asks GitHub which model `auto` is to use. Another model than the last would find its cache empty.
// It asks at `/auto` with its prompt. With none it asks at `/models/session`, whose answer only names the model.

const decodeAnswer = Schema.decodeUnknownOption(
  Schema.fromJsonString(
    open({
      selected_model: Schema.Union([open({ id: Schema.String }), Schema.String]),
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

export const asksForChoice = ({ pathname }: URL): boolean => /\/(auto|models\/session)$/.test(pathname)

const idOf = (model: string | { readonly id: string }) => (typeof model === "string" ? model : model.id)

/** Keeps a conversation on its model, for one question. `models` are the account's. */
export const keepChoice = (
  { kept, memory }: Sender["auto"],
  { url, token, question, models }: { url: URL; token: string; question: string; models: ReadonlyArray<GitHubModel> },
) => {
  const { tier, has_image: needsVision } = Option.getOrUndefined(decodeQuestion(question)) ?? {}
  const listed = models.find(({ id }) => id === kept)
  const wanted = memory.isReleased || (needsVision && !listed?.vision) ? undefined : kept
  const asker = digest(token, tier)
  const hasPrompt = url.pathname.endsWith("/auto")
  const selecting = (id: string, entry: unknown) =>
    hasPrompt ? { selected_model: entry } : { selected_model: id, available_models: [id] }

  return {
    /** GitHub's earlier answer, while that holds. */
    earlier: (now: number): string | undefined => {
      const text = memory.answer?.asker === asker ? memory.answer.text : undefined
      const answer = Option.getOrUndefined(decodeAnswer(text))
      const { selected_model: model = "", expires_at: end = 0 } = answer ?? {}
      const holds = idOf(model) === wanted && end > now / 1000 + marginSeconds
      return holds ? JSON.stringify({ ...answer, ...selecting(wanted, model) }) : undefined
    },
    /** If GitHub has chosen another model, the kept one is called by its name and at its price, where the plan allows that. */
    answerFor: (text: string): string => {
      const answer = Option.getOrUndefined(decodeAnswer(text))
      if (answer && wanted && idOf(answer.selected_model) !== wanted && listed?.inPicker && !listed.disabled)
        return JSON.stringify({ ...answer, ...selecting(wanted, listed.entry), session_token: noAutoToken })
      Object.assign(memory, { answer: hasPrompt ? { text, asker } : undefined, isReleased: false })
      return text
    },
  }
}

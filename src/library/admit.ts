import * as Effect from "effect/Effect"
import { homedir } from "node:os"
import { homeOf } from "../attempt/account.ts"
import { newestOf } from "../conversation/read.ts"
import { chooseHome, type HomeInput } from "../domain/account/Identity.ts"
import { InputInvalid, malformed } from "../domain/failure/refusals.ts"
import type { Conversation } from "../domain/history/Binding.ts"
import { idLimit } from "../domain/Limits.ts"
import { Bindings } from "../services/Bindings.ts"
import { extrasOf } from "../services/OwnStore.ts"
import { Settings } from "../services/Settings.ts"
import { Transcript } from "../services/Transcript.ts"

// What an app must have named before anything of a conversation is read or stored.

export const flawInId = (field: string, id: unknown): InputInvalid | undefined => {
  if (typeof id !== "string") return malformed(`${field} is ${id === null ? "null" : typeof id}. Give a string.`)
  const message = `${field} has ${id.length} characters, and the limit is ${idLimit}. Give a shorter id, or its hash.`
  return id.length > idLimit ? new InputInvalid({ reason: "too-large", message }) : undefined
}

/** For ids that may be left out. */
export const flawInIds = (ids: Record<string, unknown>): InputInvalid | undefined =>
  Object.entries(ids)
    .map(([field, id]) => (id === undefined ? undefined : flawInId(field, id)))
    .find(Boolean)

/** A conversation that is stored already opens, however long its id is. */
export const checkConversation = Effect.fnUntraced(function* (conversation: Conversation) {
  const flaw = flawInId("conversation", conversation.id)
  if (flaw && !(flaw.reason === "too-large" && (yield* newestOf(conversation)))) return yield* flaw
  return conversation
})

/** The default home is OpenClaw's. Two apps that stored their conversations there would be sent each other's. */
export const storeHomeOf = Effect.fnUntraced(function* (input: HomeInput) {
  const [home, settings, stores] = [yield* homeOf(input), yield* Settings, [yield* Transcript, yield* Bindings]]
  const { copilotHome, agentDir, agentId } = input
  const isNamed = [copilotHome, agentDir, agentId?.trim() ? "" : settings.copilotHome].some((name) => name?.trim())
  const isShared = !isNamed && home === chooseHome({ agentId }, homedir())
  if (!isShared || !stores.some((store) => extrasOf(store).isInHome)) return home
  return yield* malformed(
    "An app that stores conversations must name its folder. Give Copilot.layer a copilotHome, set COPILOT_EFFECT_HOME, " +
      `or provide both a Transcript and Bindings. What was stored without a name is in ${home}: name that to open it.`,
  )
})

export const admitConversation = (input: HomeInput & { readonly conversation: string }) =>
  Effect.flatMap(storeHomeOf(input), (home) => checkConversation({ id: input.conversation, home }))

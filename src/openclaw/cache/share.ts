import * as Effect from "effect/Effect"
import { homeOf } from "../../attempt/account.ts"
import { shortDigest } from "../../domain/digest.ts"
import type { AccountInput, AttemptInput } from "../../domain/turn/Attempt.ts"
import { masksNothingIn } from "../host/masking.ts"
import { sessions } from "../host/openclaw.ts"
import { type Instructions, textOf } from "../instructions/load.ts"
import type { Offer, Surface } from "../tools/surface.ts"
import type { HostTurn } from "../turn/HostTurn.ts"
import { questionsFor } from "../turn/questions.ts"
import { ChatPrefixes } from "./ChatPrefixes.ts"
import { isHeartbeatChat, occasionOf } from "./occasion.ts"
import { linesMissing, nobodyAnswers, type Prefix, shownTools } from "./Prefix.ts"

/** The host runs a memory flush under an id of its own, on a copy of the chat. */
export const chatIdOf = ({ params }: HostTurn): string =>
  (params.trigger === "memory" && params.sessionManager?.getSessionId()) || params.sessionId

/** What a run is shown. `note` tells it how it differs from that. */
export interface Shown {
  readonly tools: Offer["tools"]
  readonly onQuestion: AttemptInput["onQuestion"]
  readonly instructions: string
  readonly note: string
}

/** Lets a chat's turn leave its prefix, and a background run take it. */
export const openSharing = Effect.fnUntraced(function* (turn: HostTurn, account: AccountInput, { codeMode }: Surface) {
  const { params, model, host } = turn
  const [prefixes, chat] = [yield* ChatPrefixes, { id: chatIdOf(turn), home: yield* homeOf(account) }]
  const kind = shortDigest(
    model.provider,
    model.id,
    codeMode,
    params.sandbox?.enabled === true,
    params.bootstrapContextMode === "lightweight",
  )
  const prefix = occasionOf(turn).isBackground ? yield* prefixes.of(chat) : undefined
  const isNarrowed = (offer: Offer) => Boolean(offer.narrowedTo ?? params.toolsAllow)

  const shared = (offer: Offer, own: Instructions): Shown | undefined => {
    if (prefix?.kind !== kind || isNarrowed(offer)) return undefined
    // What a guest's turn was told must not steer a run that can do more.
    if (!prefix.byOwner && ![...offer.names].every((name) => prefix.names.includes(name))) return undefined
    const [shown, instructions] = [
      shownTools(prefix, offer),
      textOf({ ...own, rules: prefix.rules, surroundings: prefix.surroundings }),
    ]
    const missing = linesMissing(instructions, textOf(own))
    // The note is paid for in full each time.
    if (!shown || missing.length > instructions.length / 4) return undefined
    const onQuestion = prefix.asksUser ? nobodyAnswers : undefined
    return { tools: shown.tools, onQuestion, instructions, note: [missing, shown.note].filter(Boolean).join("\n\n") }
  }

  const isUnmasked = (json: string, { rules, surroundings }: Prefix) =>
    host.enter(() => masksNothingIn(params.config, json, [rules, surroundings]))

  return {
    show: (offer: Offer, own: Instructions): Shown =>
      shared(offer, own) ?? {
        tools: offer.tools,
        onQuestion: questionsFor(turn, offer),
        instructions: textOf(own),
        note: "",
      },
    leave: (offer: Offer, { rules, surroundings }: Instructions) => {
      if (params.trigger !== "user" || params.sessionManager) return Effect.void
      if (isNarrowed(offer)) return prefixes.forget(chat)
      const tools = offer.tools.map(({ name, description, parameters }) => ({ name, description, parameters }))
      const byOwner = params.senderIsOwner === true
      const left: Prefix = {
        version: 1,
        sessionId: chat.id,
        kind,
        byOwner,
        tools,
        names: [...offer.names],
        asksUser: questionsFor(turn, offer) !== undefined,
        rules,
        surroundings,
      }
      const lasts = isHeartbeatChat(turn) && !sessions.isIncognito(params.sessionKey)
      // A group's instructions may name its members and its subject.
      const isDirect = (params.chatType ?? "direct") === "direct"
      return prefixes.keep(chat, left, lasts ? (json) => isDirect && isUnmasked(json, left) : undefined)
    },
  }
})

export type Sharing = Effect.Success<ReturnType<typeof openSharing>>

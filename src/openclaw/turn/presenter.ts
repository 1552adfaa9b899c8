import * as Effect from "effect/Effect"
import { randomUUID } from "node:crypto"
import type { AssistantRow } from "../../domain/history/Row.ts"
import type { TurnEvent } from "../../domain/turn/TurnEvent.ts"
import { isSilentReply, silentReply } from "../host/conventions.ts"
import { display, hooks } from "../host/openclaw.ts"
import { assistantMessage } from "../transcript/messages.ts"
import { emit } from "./events.ts"
import { all } from "./Fact.ts"
import { type HostTurn, mayBeTriedAgain } from "./HostTurn.ts"

/** A draft without the marks that are meant for the host, whole or half written. */
const visibleIn = (draft: string) => {
  const { withoutDirectives, withoutPrivateText } = display
  if (!withoutDirectives || !withoutPrivateText || silentReply.startsWith(draft.trim())) return ""
  const { text } = withoutDirectives(withoutPrivateText(draft, "delivery", true))
  return text.replace(/^MEDIA:.*$|\[\[[\w: ]*\]?$(?![^])/gm, "").trim()
}

const replyTargetIn = (draft: string) => {
  const [tag, replyToId] = /\[\[\s*reply_to(?:_current|\s*:\s*([^\]\s]+))\s*\]\]/i.exec(draft) ?? []
  return tag && { replyToTag: true, ...(replyToId ? { replyToId } : { replyToCurrent: true }) }
}

/** Gives the listener that shows a turn to the user as it happens. */
export const makePresenter = Effect.fnUntraced(function* (turn: HostTurn) {
  const { params, host, record } = turn
  const quiet = params.silentExpected === true
  /** Clients keep one text for each id, and a run may have several attempts. */
  const attemptId = randomUUID()
  // A block cannot be taken back, so a reply that a hook may yet reject is left for the host to deliver.
  const mayBeRevised = host.enter(() => hooks.runner()?.hasHooks("before_agent_finalize"))
  const chunker = display.Chunker && new display.Chunker(params.blockReplyChunking)
  let [draft, shown, reasoning] = ["", "", ""]
  let repliesShown = 0

  const sendBlocks = async (force: boolean) => {
    const blocks: Array<string> = []
    chunker?.drain({ force, emit: (block) => void blocks.push(block) })
    const repeats = (text: string) => all(turn.facts, "Delivered").some((sent) => sent.text?.trim() === text.trim())
    for (const text of blocks) {
      if (text.trim() && !quiet && !isSilentReply(text) && !repeats(text)) {
        if (params.onBlockReply && params.blockReplyChunking) record({ _tag: "BlockSent" })
        await params.onBlockReply?.({ text, ...replyTargetIn(draft) }, { assistantMessageIndex: repliesShown })
      }
    }
  }

  const showDraft = async (next: string) => {
    if (!draft) await params.onAssistantMessageStart?.()
    draft = next
    const text = visibleIn(draft)
    if (text === shown) return
    const change = text.startsWith(shown)
      ? { text, delta: text.slice(shown.length) }
      : { text, delta: "", replace: true as const }
    shown = text
    if (change.replace) chunker?.replace(text)
    else chunker?.append(change.delta)

    if (!quiet && !params.suppressLiveStreamOutput) {
      await emit(turn, "assistant", { ...change, itemId: `${attemptId}:${repliesShown}` })
      await params.onPartialReply?.(change)
    }
    if (params.blockReplyChunking && params.blockReplyBreak !== "message_end" && !mayBeRevised) await sendBlocks(false)
  }

  const showReasoning = async (delta: string) => {
    reasoning += delta
    if (quiet) return
    await emit(turn, "thinking", { text: reasoning, delta })
    if (params.reasoningLevel === "stream" || params.streamReasoningInNonStreamModes)
      await params.onReasoningStream?.({ text: reasoning })
  }

  const endReply = async (reply: AssistantRow) => {
    try {
      if (reasoning) await params.onReasoningEnd?.()
      const [call] = reply.toolCalls
      if (!call) return mayBeRevised ? undefined : await sendBlocks(true)
      if (shown)
        await emit(turn, "item", {
          kind: "preamble",
          title: "Preamble",
          phase: "end",
          progressText: shown,
          itemId: `commentary-${call.id}`,
        })
      return await params.onBlockReplyFlush?.({ reason: "tool_start", assistantMessageIndex: repliesShown })
    } finally {
      repliesShown++
      chunker?.reset()
      draft = shown = reasoning = ""
    }
  }

  const show = (event: TurnEvent): Effect.Effect<void> => {
    switch (event._tag) {
      case "TextDelta":
        return host.tell(() => showDraft(draft + event.delta))
      case "TextReplaced":
        return host.tell(() => showDraft(event.text))
      case "ReasoningDelta":
        return host.tell(() => showReasoning(event.delta))
      case "Replied":
        record({ _tag: "Replied", reply: event.reply, message: assistantMessage(event.reply, turn.model) })
        return host.tell(() => endReply(event.reply))
      case "ModelCalled":
        record({ _tag: "ModelCalled", usage: event.usage })
        return host.tell(() => params.hostCapabilities.reportOutputTokens?.(event.usage.output))
      case "Steered":
        return Effect.sync(() => record({ _tag: "Steered" }))
      default:
        return Effect.void
    }
  }

  // Another attempt may follow one that fails, and it starts its reply afresh.
  yield* Effect.addFinalizer((exit) =>
    shown && mayBeTriedAgain(turn, exit) ? host.tell(() => showDraft("")) : Effect.void,
  )
  yield* host.tell(() => emit(turn, "lifecycle", { phase: "start", startedAt: Date.now() }))
  return show
})

import type { TurnEvent } from "./TurnEvent.ts"

/**
 * The reply being streamed. The runtime starts a new message id in two cases: it retries a call, and then
 * sends the text again from the start; or it continues past the output limit, and then reports only the last piece.
 */
export interface Draft {
  readonly messageId: string | undefined
  /** The pieces that ended at the output limit. */
  readonly kept: string
  readonly piece: string

  /** What listeners have been given. It runs ahead of `kept + piece` while a retry catches up. */
  readonly shown: string
}

export const emptyDraft: Draft = { messageId: undefined, kept: "", piece: "", shown: "" }

const at = (draft: Draft, messageId: string): Draft =>
  messageId === draft.messageId ? draft : { ...draft, messageId, piece: "" }

/** A round that ends with no message hit the output limit. A retry stays within its round. */
export const endRound = (draft: Draft): Draft => ({ ...draft, kept: draft.kept + draft.piece, piece: "" })

const correction = (shown: string, text: string): Array<TurnEvent> => {
  if (text === shown) return []
  return [
    text.startsWith(shown) ? { _tag: "TextDelta", delta: text.slice(shown.length) } : { _tag: "TextReplaced", text },
  ]
}

export const extend = (before: Draft, messageId: string, delta: string): [Draft, Array<TurnEvent>] => {
  const draft = at(before, messageId)
  const piece = draft.piece + delta
  const position = draft.kept.length + draft.piece.length
  if (draft.shown.length === position) {
    return [{ ...draft, piece, shown: draft.shown + delta }, delta ? [{ _tag: "TextDelta", delta }] : []]
  }
  // All before the delta is known to match. To compare it again each time would be quadratic in a long reply.
  if (draft.shown.startsWith(delta, position)) return [{ ...draft, piece }, []]
  const text = draft.kept + piece
  return [{ ...draft, piece, shown: text }, correction(draft.shown, text)]
}

/** The whole text of the reply, and what listeners still lack of it. */
export const complete = (draft: Draft, messageId: string, lastPiece: string): [string, Array<TurnEvent>] => {
  const text = at(draft, messageId).kept + lastPiece
  return [text, correction(draft.shown, text)]
}

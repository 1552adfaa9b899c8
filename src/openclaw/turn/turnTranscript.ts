import * as Effect from "effect/Effect"
import type { AgentMessage } from "openclaw/plugin-sdk/agent-harness-runtime"
import type { Entry, KeyedRow, UserRow } from "../../domain/Row.ts"
import { MirrorWriteFailed, type Transcript, TranscriptUnreadable } from "../../services/Transcript.ts"
import { entriesOf } from "../messages.ts"
import { store } from "../store.ts"
import { type Attach, hostTranscript, targetOf } from "../transcript.ts"
import type { HostTurn, Recorder } from "./HostTurn.ts"

const write = async ({ params, model, record }: HostTurn, group: ReadonlyArray<KeyedRow>) => {
  const stored = await store(params, model, group)
  for (const { message, anchor } of stored) record({ _tag: "Stored", message, anchor })
  return stored.map(({ messageId }) => messageId)
}

/** The host's recorder stores what the user typed, with its media, and not the prompt that was built from it. */
const persist = async ({ record }: HostTurn, recorder: Recorder) => {
  await recorder.waitForRuntimePersistence()
  const stored = recorder.hasPersisted() || recorder.isBlocked() ? undefined : await recorder.persistApproved()
  const message = recorder.getPersistedMessage?.() ?? stored?.message
  if (message) record({ _tag: "Stored", message })
  const id = recorder.getAdmissionReceipt()?.entryId ?? stored?.messageId
  return id ? [id] : []
}

const writeUser = async (turn: HostTurn, key: string, row: UserRow) => {
  const { params, steered } = turn
  if (row.steerId !== undefined) {
    const recorder = steered.get(row.steerId)
    return recorder ? persist(turn, recorder) : write(turn, [{ key, row }])
  }
  // Neither is for us to store: the host's own nudge to go on, and an earlier turn's prompt, which the host kept.
  if (params.skipPreparedUserTurnMessage || !key.includes(`:${params.runId}:`)) return []
  if (params.userTurnTranscriptRecorder) return persist(turn, params.userTurnTranscriptRecorder)
  const text = params.transcriptPrompt ?? params.prompt
  return params.suppressNextUserMessagePersistence || !text ? [] : write(turn, [{ key, row: { ...row, text } }])
}

const append = (turn: HostTurn, group: ReadonlyArray<KeyedRow>) => {
  const [first] = group
  if (first?.row.role === "user") return writeUser(turn, first.key, first.row)
  if (first?.row.role !== "assistant" || !first.row.aborted) return write(turn, group)
  // The gateway may have stored the stopped reply already, under this key. It then refuses ours.
  return write(turn, [{ ...first, key: `${turn.params.runId}:assistant` }]).catch(() => [])
}

/** The most text that is taken from the files of one earlier message. */
const maxChars = 200_000

const attachMedia =
  ({ params: { hostCapabilities, userTurnTranscriptRecorder } }: HostTurn): Attach =>
  async (entry, message) => {
    const { id, row } = entry
    // The turn has its own prompt's images already.
    if (row.role !== "user" || id === userTurnTranscriptRecorder?.getAdmissionReceipt()?.entryId) return entry
    const media = await hostCapabilities
      .prepareContextMedia?.({ message, maxChars })
      .catch(() => ({ text: "[Any files that came with this message could not be read.]", images: [] }))
    if (!media) return entry
    const images = media.images.map(({ mimeType, data }) => ({ mimeType, data }))
    return { id, row: { ...row, text: [row.text, media.text].filter(Boolean).join("\n\n"), images } }
  }

/** OpenClaw's transcript as one turn reads and writes it. `assembled` is a context engine's account of the past. */
export const turnTranscript = (
  turn: HostTurn,
  assembled: ReadonlyArray<AgentMessage> | undefined,
): typeof Transcript.Service => {
  const attach = attachMedia(turn)
  const stored = hostTranscript(targetOf(turn.params), turn.host, assembled ? undefined : attach)
  const chosen = async (messages: ReadonlyArray<AgentMessage>) => {
    const entries: Array<Entry> = []
    for (const { id, row } of entriesOf(messages.map((message, index) => ({ id: String(index), message })))) {
      const message = messages[Number(id)]
      if (message) entries.push(await attach({ id: "", row }, message))
    }
    return entries
  }
  return {
    ...stored,
    read: Effect.fnUntraced(function* (conversation, window) {
      const page = yield* stored.read(conversation, window)
      if (!assembled) return page
      const entries = yield* turn.host
        .call(() => chosen(assembled))
        .pipe(Effect.mapError(({ cause }) => new TranscriptUnreadable({ cause })))
      return { cursor: page.cursor, entries, chosen: true }
    }),
    append: (_, group) =>
      turn.host.call(() => append(turn, group)).pipe(Effect.mapError(({ cause }) => new MirrorWriteFailed({ cause }))),
  }
}

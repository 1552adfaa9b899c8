import { dropWhile } from "effect/Array"
import * as Effect from "effect/Effect"
import type { Entry, KeyedRow, Row, UserRow } from "../../domain/history/Row.ts"
import { MirrorWriteFailed, type Transcript, TranscriptUnreadable } from "../../services/Transcript.ts"
import { appendToCopy } from "../host/capabilities.ts"
import type { AgentMessage } from "../host/types.ts"
import { silentHeartbeats } from "../transcript/heartbeats.ts"
import { asArguments, entriesOf, messageOfRow } from "../transcript/messages.ts"
import { ensureSession, storeRows } from "../transcript/store.ts"
import { type Attach, hostTranscript, pageOf, type Stored, targetOf } from "../transcript/transcript.ts"
import { all, has } from "./Fact.ts"
import { type HostTurn, promptEntryOf, type Recorder, repeatsPrompt } from "./HostTurn.ts"
import { marksOf, taintedMarks } from "./taint.ts"

const isOfThisRun = ({ params }: HostTurn, key: string) => `:${key}`.includes(`:${params.runId}:`)

const write = async (turn: HostTurn, group: ReadonlyArray<KeyedRow>) => {
  const { params, model, facts, record } = turn
  // We no longer know what an earlier turn had read, so its replies are marked as tainted when they are stored late.
  const stored = await storeRows(params, model, group, ({ key, row }) =>
    isOfThisRun(turn, key) ? marksOf(facts, row) : row.role === "assistant" ? taintedMarks : undefined,
  )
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

const writeUser = async (turn: HostTurn, keyed: KeyedRow, row: UserRow) => {
  const { params, steered } = turn
  if (row.steerId !== undefined) {
    const recorder = steered.get(row.steerId)
    return recorder ? persist(turn, recorder) : write(turn, [keyed])
  }
  // We store neither the host's nudge to go on, nor an earlier turn's prompt, which the host has stored itself.
  if (params.skipPreparedUserTurnMessage || !isOfThisRun(turn, keyed.key)) return []
  if (params.userTurnTranscriptRecorder) return persist(turn, params.userTurnTranscriptRecorder)
  const text = params.transcriptPrompt ?? params.prompt
  if (params.suppressNextUserMessagePersistence || !text) return []
  await ensureSession(params)
  return write(turn, [{ ...keyed, row: { ...row, text } }])
}

const append = (turn: HostTurn, group: ReadonlyArray<KeyedRow>) => {
  const [first] = group
  if (first?.row.role === "user") return writeUser(turn, first, first.row)
  if (first?.row.role !== "assistant" || !first.row.aborted) return write(turn, group)
  // The next attempt writes the reply again.
  if (has(turn.facts, "PermissionsChanged")) return []
  // The gateway may have stored the stopped reply already, under this key. It then refuses ours.
  return write(turn, [{ ...first, key: `${turn.params.runId}:assistant` }]).catch(() => [])
}

/** A run on a copy of its session keeps its rows there. OpenClaw's own assistant has no other memory of a chat. */
export const addToCopy = async (
  { params: { sessionManager }, model, record }: HostTurn,
  rows: ReadonlyArray<Row>,
): Promise<void> => {
  if (!sessionManager || sessionManager.getSessionTarget()) return
  for (const row of rows) await appendToCopy(sessionManager, messageOfRow(row, model))
  record({ _tag: "Copied", rows })
}

/** The most text that is taken from the files of one earlier message. */
const maxChars = 200_000

/** To ask the host about each message of a long chat would take longer than to read them all. */
const namesMedia = (message: AgentMessage) =>
  Object.keys({ ...message, ...asArguments(asArguments(message)["__openclaw"]) }).some((key) =>
    /media|attach/i.test(key),
  )

const attachMedia =
  (turn: HostTurn): Attach =>
  async (entry, message) => {
    const { id, row } = entry
    // The turn has its own prompt's images already.
    if (row.role !== "user" || id === promptEntryOf(turn)) return entry
    if (!row.images?.length && !namesMedia(message)) return entry
    const media = await turn.params.hostCapabilities
      .prepareContextMedia?.({ message, maxChars })
      .catch(() => ({ text: "[Any files that came with this message could not be read.]", images: [] }))
    if (!media) return entry
    const images = media.images.map(({ mimeType, data }) => ({ mimeType, data }))
    return { ...entry, row: { ...row, text: [row.text, media.text].filter(Boolean).join("\n\n"), images } }
  }

/** OpenClaw's transcript as one turn reads and writes it. `assembled` is a context engine's account of the past. */
export const turnTranscript = (
  turn: HostTurn,
  assembled: ReadonlyArray<AgentMessage> | undefined,
): Transcript["Service"] => {
  const attach = attachMedia(turn)
  const stored = hostTranscript(targetOf(turn.params), turn.host, {
    attach: assembled ? undefined : attach,
    prompt: () => promptEntryOf(turn),
    earlier: assembled ? undefined : all(turn.facts, "HistoryRead")[0]?.stored,
  })
  const chosen = async (messages: ReadonlyArray<AgentMessage>) => {
    const entries: Array<Entry> = []
    const every = entriesOf(messages.map((message, index) => ({ id: String(index), message })))
    const silent = silentHeartbeats(every, undefined)
    for (const entry of every) {
      const message = messages[Number(entry.id)]
      if (message && !silent.has(entry.id)) entries.push(await attach({ ...entry, id: "" }, message))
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
      // An engine chooses from what came before the prompt. What an earlier attempt did since must follow that.
      const prompt = promptEntryOf(turn)
      const own = repeatsPrompt(turn) ? dropWhile(page.entries, ({ id }) => id !== prompt) : []
      return { cursor: page.cursor, entries: [...entries, ...own], chosen: true }
    }),
    append: (_, group) =>
      turn.host.call(() => append(turn, group)).pipe(Effect.mapError(({ cause }) => new MirrorWriteFailed({ cause }))),
  }
}

/** For a memory flush, which is to know these of the chat's messages just as the chat's turns do. */
export const transcriptOf = (turn: HostTurn, stored: ReadonlyArray<Stored>): Transcript["Service"] => ({
  ...hostTranscript(targetOf(turn.params), turn.host),
  read: (_, window) =>
    turn.host
      .call(() => pageOf(stored, window?.from, { attach: attachMedia(turn) }))
      .pipe(
        Effect.mapBoth({
          onSuccess: (page) => ({ ...page, cursor: { revision: "", position: "" } }),
          onFailure: ({ cause }) => new TranscriptUnreadable({ cause }),
        }),
      ),
})

import * as Effect from "effect/Effect"
import type { Entry, KeyedRow, UserRow } from "../../domain/Row.ts"
import { MirrorWriteFailed, type Transcript } from "../../services/Transcript.ts"
import { store } from "../store.ts"
import { hostTranscript, targetOf } from "../transcript.ts"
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

/** OpenClaw's transcript as one turn reads and writes it. `assembled` is a context engine's account of the past. */
export const turnTranscript = (
  turn: HostTurn,
  assembled: ReadonlyArray<Entry> | undefined,
): typeof Transcript.Service => {
  const stored = hostTranscript(targetOf(turn.params), turn.host)
  const isPrompt = ({ id }: Entry) => id === turn.params.userTurnTranscriptRecorder?.getAdmissionReceipt()?.entryId
  return {
    ...stored,
    read: (conversation) =>
      Effect.map(stored.read(conversation), (page) =>
        assembled ? { ...page, entries: [...assembled, ...page.entries.filter(isPrompt)] } : page,
      ),
    append: (_, group) =>
      turn.host.call(() => append(turn, group)).pipe(Effect.mapError(({ cause }) => new MirrorWriteFailed({ cause }))),
  }
}

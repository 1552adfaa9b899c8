import * as Effect from "effect/Effect"
import * as Schedule from "effect/Schedule"
import * as Schema from "effect/Schema"
import type { Cursor } from "../../domain/history/Binding.ts"
import { matching } from "../../domain/history/queries.ts"
import type { Entry } from "../../domain/history/Row.ts"
import { makeWindow } from "../../domain/history/Window.ts"
import { MirrorWriteFailed, type Transcript, TranscriptUnreadable } from "../../services/Transcript.ts"
import type { Host } from "../host/Host.ts"
import { sessions } from "../host/openclaw.ts"
import type { AgentHarnessAttemptParamsV2, AgentMessage, Target } from "../host/types.ts"
import { silentHeartbeats } from "./heartbeats.ts"
import { entriesOf } from "./messages.ts"

export type SessionParams = Pick<
  AgentHarnessAttemptParamsV2,
  "sessionId" | "sessionKey" | "sessionTarget" | "agentId" | "config"
>

export const targetOf = ({
  sessionId,
  sessionKey = sessionId,
  agentId = "main",
  sessionTarget,
  config,
}: SessionParams): Target => ({
  sessionId,
  sessionKey,
  agentId,
  ...sessionTarget,
  ...(config && { config }),
})

const isMessageEvent = Schema.is(Schema.Struct({ id: Schema.String, message: Schema.ObjectKeyword }))

export interface Stored {
  readonly id: string
  readonly message: AgentMessage
}

export const withIds = (messages: ReadonlyArray<AgentMessage>, events: ReadonlyArray<unknown>): Array<Stored> => {
  const ids = new Map(events.filter((event) => isMessageEvent(event)).map(({ id, message }) => [message, id]))
  return messages.map((message) => ({ id: ids.get(message) ?? "", message }))
}

/** What the built-in runtime would give its model: the active branch, after the last reset, from the last summary. */
export const readMessages = async (target: Target): Promise<Array<Stored>> => {
  const events = await sessions.events(target)
  return withIds(sessions.contextOf(events).messages, events)
}

const pageLimits = { maxMessages: 1000, maxBytes: 64 * 2 ** 20 }

/** Reads the messages after the cursor `from`. It gives undefined if the host no longer knows that cursor. */
const readOn = async (target: Target, from: string) => {
  const stored: Array<{ id: string; message: unknown }> = []
  for (let position = from; ;) {
    const page = await sessions.messagesSince({
      ...target,
      ...pageLimits,
      ...(position && { cursor: position }),
    })
    if (page.kind === "unavailable") throw new Error("OpenClaw is rebuilding its index of the transcript. Try again.")
    if (page.kind !== "page") return from ? undefined : { stored, position }
    stored.push(...page.entries.map(({ entryId: id, message }) => ({ id, message })))
    if (!page.hasMore || page.cursor === position) return { stored, position: page.cursor }
    position = page.cursor
  }
}

/** Gives an entry the files that its message came with. The host stores only where they are. */
export type Attach = (entry: Entry, message: AgentMessage) => Promise<Entry>

/** How a turn reads the transcript. */
export interface Reader {
  readonly attach?: Attach | undefined
  /** The entry of its own prompt. */
  readonly prompt?: () => string | undefined
  /** The messages, if the turn has read them already. They serve again unless one has been added since. */
  readonly earlier?: ReadonlyArray<Stored> | undefined
}

export const pageOf = async (stored: ReadonlyArray<Stored>, from: string | undefined, { attach, prompt }: Reader) => {
  const messages = new Map(stored.map(({ id, message }) => [id, message]))
  const entries = entriesOf(stored)
  const window = makeWindow({ from })
  const start = Math.max(
    0,
    entries.findIndex(({ id }) => id === from),
  )
  for (const entry of entries.slice(start)) {
    const message = entry.id && messages.get(entry.id)
    window.add(message && attach ? await attach(entry, message) : entry)
  }
  return { ...window.result(), passing: silentHeartbeats(entries.slice(start), prompt?.()) }
}

/** OpenClaw's transcript of one session, for reading. A turn adds the writing. */
export const hostTranscript = (target: Target, host: Host, reader: Reader = {}): Transcript["Service"] => {
  // A reset keeps the session's id and its rows, so only a new revision shows that it happened.
  const revision = async () => (await sessions.entry(target))?.lifecycleRevision ?? ""
  const reading = <A>(read: () => Promise<A>) =>
    host.call(read).pipe(
      Effect.retry({ times: 5, schedule: Schedule.exponential("50 millis") }),
      Effect.mapError(({ cause }) => new TranscriptUnreadable({ cause })),
    )
  const readOnly = () => new MirrorWriteFailed({ cause: "only a running turn may write to OpenClaw's transcript" })

  /** The host gives a cursor for the transcript's end only after all messages before it, so one that has worked is kept. */
  let known: Cursor | undefined
  const after = async (cursor: Cursor) => {
    const page = cursor.revision === (await revision()) ? await readOn(target, cursor.position) : undefined
    known = page && cursor
    return page && { stored: page.stored, cursor: { ...cursor, position: page.position } }
  }

  return {
    read: (_, window = { from: undefined }) =>
      reading(async () => {
        const news = known && (await after(known))
        const cursor = news?.cursor ?? {
          revision: await revision(),
          position: (await readOn(target, ""))?.position ?? "",
        }
        const newest = news?.stored.at(-1)?.id
        const stored = newest && reader.earlier?.at(-1)?.id === newest ? reader.earlier : await readMessages(target)
        return { cursor, ...(await pageOf(stored, window.from, reader)) }
      }),
    since: (_, cursor) =>
      reading(async () => {
        const news = await after(cursor)
        return news && { entries: entriesOf(news.stored), cursor: news.cursor }
      }),
    // The host's rows name no turn, so a search for one needs no read.
    entries: (_, query) =>
      reading(async () => (query.turnId === undefined ? matching(entriesOf(await readMessages(target)), query) : [])),
    list: () => new TranscriptUnreadable({ cause: "only OpenClaw lists its sessions" }),
    append: readOnly,
    clear: readOnly,
    truncate: readOnly,
  }
}

import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { folderFor } from "../../domain/account/Identity.ts"
import { shortDigest } from "../../domain/digest.ts"
import { RequestRefused, WaitRefused } from "../../domain/failure/refusals.ts"
import type { Conversation } from "../../domain/history/Binding.ts"
import { parseJson } from "../../domain/json/parseJson.ts"
import { circular, letCallerReturn } from "../../waits/circular.ts"
import { currentTask } from "../../waits/Task.ts"
import { inRealTime } from "../../waits/timeLimit.ts"
import { isSqlite, unlessConnectionIsTaken } from "./callersTransaction.ts"
import { hasClusterTables } from "./clusterTables.ts"
import type { Database } from "./Database.ts"
import { rowsOf, unavailable } from "./statements.ts"

// `effect/cluster` keeps each request and its answer in tables of its own. They have the prompt and the reply.

export const entityTypeOf = (agent: string) => `copilot:${folderFor(agent)}` as const

/** The cluster's own column takes neither a long id nor a NUL. */
export const entityIdOf = (conversation: string): string => shortDigest(conversation)

/** The entity whose request the current work is a part of. */
export const Answering = Context.Reference("copilot/Answering", { defaultValue: () => "" })

export const entityNameOf = (agent: string, conversation: string) =>
  `${entityTypeOf(agent)} ${entityIdOf(conversation)}`

const deleted = new RequestRefused({
  reason: "no-such-entry",
  message: "The conversation was reset or rewound after this turn. Read history for what it has now.",
})

/** An answer is replaced, and not deleted. A caller that had yet to read it would otherwise send its prompt again. */
const deletedAnswer = JSON.stringify({
  _tag: "Failure",
  cause: [{ _tag: "Fail", error: Schema.encodeSync(RequestRefused)(deleted) }],
})

const unattendedSeconds = 60

const unattended = () =>
  new WaitRefused({
    reason: "conversation-busy",
    message: `A request of this conversation is stored, and no runner has taken it in ${unattendedSeconds} seconds. Start a runner, and ask again.`,
  })

/** A runner stores a turn's answer just after it has let the conversation go, and a caller polls for it. */
const letAnswersThrough = inRealTime(Effect.sleep("500 millis"))

const textRows = rowsOf(Schema.Struct({ text: Schema.String }))

/** The requests for the agent whose name is this namespace. */
export const requestsIn = ({ sql, patiently, name = "", now, keyOf }: Database) => {
  const ofAgent = sql`entity_type = ${entityTypeOf(name)}`
  const of = ({ id }: Conversation) => sql`${ofAgent} AND entity_id = ${entityIdOf(id)}`

  const hasCluster = name ? patiently(hasClusterTables(sql)) : Effect.succeed(false)

  const openOf = (conversation: Conversation) =>
    patiently(
      sql`SELECT CAST(id AS TEXT) AS text FROM cluster_messages WHERE ${of(conversation)} AND NOT processed`,
    ).pipe(
      textRows,
      Effect.map((rows) => rows.map(({ text }) => text)),
    )

  const isHeld = (conversation: Conversation) =>
    patiently(
      sql`SELECT holder FROM copilot_conversations WHERE conversation = ${keyOf(conversation)} AND held_until > ${now}`,
    ).pipe(Effect.map(({ length }) => length > 0))

  const awaitOpen = Effect.fnUntraced(
    function* (conversation: Conversation) {
      yield* unlessConnectionIsTaken(sql)
      const awaited = (yield* hasCluster) ? yield* openOf(conversation) : []
      if (awaited.length === 0) return
      if ((yield* Answering) === entityNameOf(name, conversation.id)) {
        const task = yield* currentTask
        yield* letCallerReturn(task)
        if (task.caller?.running) return yield* circular()
      }
      let lastSignOfLife = yield* Clock.currentTimeMillis
      while ((yield* openOf(conversation)).some((id) => awaited.includes(id))) {
        const time = yield* Effect.delay(Clock.currentTimeMillis, "100 millis")
        if (yield* isHeld(conversation)) lastSignOfLife = time
        if (time - lastSignOfLife > unattendedSeconds * 1000) return yield* unattended()
      }
      yield* letAnswersThrough
    },
    Effect.mapError((error) => (error instanceof WaitRefused ? error : unavailable(error))),
    inRealTime,
  )

  /** Takes the words out of a conversation's finished requests. */
  const blank = Effect.fnUntraced(function* (conversation: Conversation) {
    if (!(yield* hasCluster)) return
    if ((yield* openOf(conversation)).length > 0) yield* letAnswersThrough
    const isFinished = sql`${of(conversation)} AND processed AND payload <> '{}'`
    const hasText = sql`SELECT id FROM cluster_messages WHERE ${isFinished} AND tag IN ('Run', 'Join')`
    // In this order a request that ends in between is left whole, and so is found again.
    yield* patiently(sql`UPDATE cluster_replies SET payload = ${deletedAnswer} WHERE request_id IN (${hasText})`)
    yield* patiently(sql`
      UPDATE cluster_messages SET payload = '{}' WHERE ${isFinished} AND (tag NOT IN ('Run', 'Join') OR EXISTS (
        SELECT 1 FROM cluster_replies AS reply WHERE reply.request_id = cluster_messages.id AND reply.payload = ${deletedAnswer}))`)
  })

  /** A turn that was refused has a request, and no transcript. */
  const conversations = Effect.fnUntraced(function* (prefix: string) {
    if (!(yield* hasCluster)) return []
    const start = `"conversation":${JSON.stringify(prefix).slice(0, -1)}`
    const find = sql.literal(isSqlite(sql) ? "instr" : "strpos")
    const heads = yield* textRows(sql`
      SELECT MIN(substr(payload, 1, 8192)) AS text FROM cluster_messages
      WHERE ${ofAgent} AND ${find}(substr(payload, 1, 8192), ${start}) > 0 GROUP BY entity_id`)
    return heads.flatMap(({ text }) => {
      const id = Option.getOrUndefined(parseJson(/"conversation":("(?:[^"\\]|\\.)*")/.exec(text)?.[1] ?? ""))
      return typeof id === "string" && id.startsWith(prefix) ? id : []
    })
  })

  return { awaitOpen, blank, conversations }
}

import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import { randomUUID } from "node:crypto"
import { homedir } from "node:os"
import { chooseHome } from "../../domain/account/Identity.ts"
import { shortDigest } from "../../domain/digest.ts"
import type { Conversation } from "../../domain/history/Binding.ts"
import { ClaimLost } from "../../services/Bindings.ts"
import { isSqlite, unlessConnectionIsTaken, withoutTransaction } from "./callersTransaction.ts"
import { migrate } from "./migrations.ts"
import { guardedClient, patientlyOn } from "./statements.ts"

/** A name, or the home under whose path version 0.2 stored conversations when it was given no name. */
export type Namespace = string | { readonly home: string }

/** How the revision starts once entries have been removed. An import must not bring those back. */
export const cutMark = "cut:"

const isText = Schema.is(Schema.String.check(Schema.isPattern(/\S/)))

export const flawInNamespace = (namespace: Namespace): string | undefined =>
  isText(Predicate.hasProperty(namespace, "home") ? namespace.home : namespace)
    ? undefined
    : 'The SQL stores need a namespace, such as your app\'s name. What was stored without one opens with namespace: { home }, where home is the copilotHome that the app had, by default "~/.openclaw/agents/main/copilot".'

/** What the two stores share: the client, the conversations' keys, and the claims that this process has. */
export const openDatabase = Effect.fnUntraced(function* (given: Namespace) {
  const sql = yield* guardedClient
  const patiently = patientlyOn(sql)
  yield* unlessConnectionIsTaken(sql)
  yield* withoutTransaction(sql)(migrate(sql))
  // Otherwise SQLite leaves the bytes of a deleted row in its file.
  if (isSqlite(sql)) yield* patiently(sql`PRAGMA secure_delete = ON`)

  const name = typeof given === "string" ? given.trim().toLowerCase() : undefined
  const namespace = shortDigest(
    typeof given === "string" ? { name } : { home: chooseHome({ copilotHome: given.home }, homedir()) },
  )
  const keyOf = ({ id }: Conversation) => shortDigest(namespace, id)

  /** The token of each claim that this process has open. It may have expired, and another process may hold the row. */
  const tokens = new Map<string, string>()

  /** By the database's clock, since the processes' own may differ. */
  const now = sql.literal(
    sql.onDialectOrElse({
      pg: () => "CAST(FLOOR(EXTRACT(EPOCH FROM clock_timestamp()) * 1000) AS DOUBLE PRECISION)",
      orElse: () => "ROUND(unixepoch('subsec') * 1000)",
    }),
  )

  /** The columns of a new conversation, and their values. */
  const columns = sql.literal("conversation, namespace, id, id_bytes, revision")
  const valuesOf = (conversation: Conversation) => {
    const { id } = conversation
    return sql`${keyOf(conversation)}, ${namespace}, ${JSON.stringify(id)}, ${Buffer.from(id)}, ${randomUUID()}`
  }

  /** Nothing is left of a conversation that has no entry, no binding and no holder. */
  const deleteIfEmpty = (key: string) => sql`
    DELETE FROM copilot_conversations
    WHERE conversation = ${key} AND written_at IS NULL AND binding IS NULL AND holder IS NULL`

  /**
   * Changes a transcript in one transaction, which first locks the conversation's row. It fails if this process has
   * claimed the conversation and lost it, and no other process can take the claim before the transaction ends.
   */
  const write = <A, E>(conversation: Conversation, change: (key: string) => Effect.Effect<A, E>) =>
    Effect.suspend(() => {
      const key = keyOf(conversation)
      const token = tokens.get(key)
      const lock = token
        ? sql`
            UPDATE copilot_conversations SET written_at = ${now}
            WHERE conversation = ${key} AND holder = ${token} RETURNING revision`
        : sql`
            INSERT INTO copilot_conversations (${columns}, written_at) VALUES (${valuesOf(conversation)}, ${now})
            ON CONFLICT (conversation) DO UPDATE SET written_at = excluded.written_at RETURNING revision`
      return lock.pipe(
        Effect.filterOrFail(
          (locked) => locked.length > 0,
          () => new ClaimLost({ conversation: conversation.id }),
        ),
        Effect.andThen(change(key)),
        sql.withTransaction,
        patiently,
      )
    }).pipe((changing) => Effect.andThen(unlessConnectionIsTaken(sql), changing))

  return { sql, patiently, now, name, namespace, keyOf, tokens, columns, valuesOf, deleteIfEmpty, write }
})

export type Database = Effect.Success<ReturnType<typeof openDatabase>>

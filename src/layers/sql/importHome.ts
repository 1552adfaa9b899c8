import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { MigrationError } from "effect/sql/Migrator"
import type { SqlClient } from "effect/sql/SqlClient"
import type { SqlError } from "effect/sql/SqlError"
import * as Stream from "effect/Stream"
import { existsSync, globSync, statSync } from "node:fs"
import { homedir } from "node:os"
import { join } from "node:path"
import { chooseHome } from "../../domain/account/Identity.ts"
import { messageOf } from "../../domain/failure/messageOf.ts"
import { type InputInvalid, malformed } from "../../domain/failure/refusals.ts"
import { type Binding, bindingIn, type Conversation, emptyBinding, jsonOf } from "../../domain/history/Binding.ts"
import { partsOfKey } from "../../domain/history/rowKeys.ts"
import { headerBytes, idOf } from "../../domain/history/transcriptFile.ts"
import { fileOf, readIfPresent } from "../files/disk.ts"
import { conversationIn, groupsIn, revisionOf, sizeOf, textAt, unreadable } from "../files/transcriptLines.ts"
import { cutMark, type Database, flawInNamespace, type Namespace, openDatabase } from "./Database.ts"
import { hashIn, insert } from "./entryRows.ts"
import { readLong, unlessLong } from "./longTexts.ts"
import { rowsOf } from "./statements.ts"

export interface ImportInput {
  /** The folder that has `transcripts` and `bindings` in it. */
  readonly copilotHome: string
  /** That of the layer that is to read them, or the name of a cluster's agent. */
  readonly namespace: Namespace
}

export interface Imported {
  /** The ids of the conversations that were copied, or have gained rows. */
  readonly imported: ReadonlyArray<string>
  /** Those of which the database had every row. They are left as they are. */
  readonly skipped: ReadonlyArray<string>
  /** The files of which nothing was copied. */
  readonly failed: ReadonlyArray<{ readonly file: string; readonly message: string }>
}

/** A cursor is a place in a file, and a session is in a process. Neither means anything in the database. */
const portable = ({ cursor: _, sessionId: __, ...binding }: Binding): Binding => ({ ...binding, seen: [] })

const bindingAt = (path: string) => {
  const { binding, isNewer } = bindingIn(readIfPresent(path))
  if (isNewer) throw new Error(`a newer release wrote ${path}. Upgrade openclaw-copilot-effect.`)
  return binding
}

/** A file is named by a hash, so only its contents tell its conversation. Undefined if it holds no message. */
const conversationAt = (home: string, path: string): Conversation | undefined => {
  if (path.endsWith(".json")) {
    const binding = bindingAt(path)
    if (binding === emptyBinding)
      throw new Error(`${path} is damaged. A summary, or rows still to be written, may be missing.`)
    // A conversation whose every write failed is only in its binding.
    const id = partsOfKey(binding.unwritten[0]?.[0]?.key ?? "").conversation
    return id === undefined ? undefined : { id, home }
  }
  if (sizeOf(path) < headerBytes && !textAt(path, 0, headerBytes).includes("\n")) return undefined
  const id = conversationIn(path)
  if (id !== undefined && fileOf({ id, home }, "transcripts", "jsonl") === path) return { id, home }
  throw new Error(`${path} does not say which conversation it holds.`)
}

const knownRows = rowsOf(Schema.Struct({ isUnused: Schema.Number, binding: Schema.NullOr(Schema.String) }))
const idRows = rowsOf(Schema.Struct({ id: Schema.String }))

/** All that the database lacks of the conversation, or none of it. False if it lacks nothing. */
const copy = Effect.fnUntraced(function* (database: Database, conversation: Conversation) {
  const [{ sql, now }, key] = [database, database.keyOf(conversation)]
  const path = fileOf(conversation, "transcripts", "jsonl")
  const [binding, stats] = yield* Effect.try({
    try: () => {
      revisionOf(path, sizeOf(path))
      return [bindingAt(fileOf(conversation, "bindings", "json")), statSync(path, { throwIfNoEntry: false })] as const
    },
    catch: unreadable,
  })
  const [writtenAt, groups] = [stats?.mtime.getTime() ?? null, groupsIn(path, 0, stats?.size ?? 0)]
  const withOwed = (ids: ReadonlyArray<string>, { unwritten }: Binding) => [
    ...new Set([...ids, ...unwritten.flat().map((owed) => hashIn(key, idOf(owed.key)))]),
  ]

  // This locks the conversation's row. An import sets `written_at` to its file's time, and every later write to its own.
  const [known] = yield* knownRows(sql`
    INSERT INTO copilot_conversations AS old (${database.columns}) VALUES (${database.valuesOf(conversation)})
    ON CONFLICT (conversation) DO UPDATE SET revision = old.revision
    RETURNING ${unlessLong(sql, "binding")},
      CASE WHEN held_until < ${now} AND revision NOT LIKE ${`${cutMark}%`}
        AND COALESCE(written_at, 0) <= ${writtenAt ?? 0} THEN 1 ELSE 0 END AS "isUnused"`)
  const json =
    known?.binding === ""
      ? yield* readLong(sql, "copilot_conversations", "binding", sql`conversation = ${key}`)
      : known?.binding
  const stored = yield* idRows(sql`SELECT id FROM copilot_entries WHERE conversation = ${key} ORDER BY place`)
  const inDatabase = withOwed(
    stored.map(({ id }) => id),
    bindingIn(json ?? undefined).binding,
  )
  if (inDatabase.length > 0 || !known?.isUnused) {
    const ids = yield* Stream.runCollect(Stream.map(groups, ({ entries }) => entries.map(({ id }) => hashIn(key, id))))
    const inFile = withOwed(ids.flat(), binding)
    if (new Set(inFile).isSubsetOf(new Set(inDatabase))) return false
    if (!known?.isUnused || inDatabase.some((id, index) => id !== inFile[index]))
      return yield* unreadable(
        `${path} has rows that the database lacks, and there the conversation has been used or changed. To keep both, import the file under another namespace.`,
      )
  }

  yield* sql`
    UPDATE copilot_conversations SET written_at = ${writtenAt}, binding = ${jsonOf(portable(binding)) ?? null}
    WHERE conversation = ${key}`
  yield* Stream.runForEach(groups, ({ entries }) =>
    insert(
      sql,
      key,
      entries.map(({ key: _, ...entry }) => entry),
    ),
  )
  return true
})

/** Copies a home's conversations into the database, and changes no file. It is safe to run again. */
export const importHome = ({
  copilotHome,
  namespace,
}: ImportInput): Effect.Effect<Imported, InputInvalid | MigrationError | SqlError, SqlClient> =>
  Effect.gen(function* () {
    const flaw = flawInNamespace(namespace)
    if (flaw) return yield* malformed(flaw)
    const home = chooseHome({ copilotHome }, homedir())
    if (!["transcripts", "bindings"].some((folder) => existsSync(join(home, folder)))) {
      return yield* malformed(
        `${home} has no folder named transcripts or bindings. Give the copilotHome that your app used.`,
      )
    }
    const database = yield* openDatabase(namespace)
    const report = {
      imported: new Array<string>(),
      skipped: new Array<string>(),
      failed: new Array<Imported["failed"][number]>(),
    }

    const done = new Set<string>()
    const files = ["transcripts/*.jsonl", "bindings/*.json"].flatMap((names) =>
      globSync(names, { cwd: home }).toSorted(),
    )
    for (const file of files.map((name) => join(home, name))) {
      yield* Effect.gen(function* () {
        const conversation = yield* Effect.try({ try: () => conversationAt(home, file), catch: unreadable })
        if (!conversation || done.has(conversation.id)) return
        done.add(conversation.id)
        const isNew = yield* database.patiently(database.sql.withTransaction(copy(database, conversation)))
        report[isNew ? "imported" : "skipped"].push(conversation.id)
      }).pipe(
        Effect.catchTag("SchemaError", Effect.die),
        Effect.catchTag("TranscriptUnreadable", ({ cause }) =>
          Effect.sync(() => report.failed.push({ file, message: messageOf(cause) })),
        ),
      )
    }
    return report
  }).pipe(Effect.withSpan("importHome"))

import * as Effect from "effect/Effect"
import type { MigrationError } from "effect/sql/Migrator"
import type { SqlClient } from "effect/sql/SqlClient"
import type { SqlError } from "effect/sql/SqlError"
import * as Stream from "effect/Stream"
import { existsSync, globSync, statSync } from "node:fs"
import { homedir } from "node:os"
import { join } from "node:path"
import { type Binding, bindingIn, type Conversation, emptyBinding, jsonOf } from "../../domain/Binding.ts"
import { chooseHome } from "../../domain/Identity.ts"
import { messageOf } from "../../domain/messageOf.ts"
import { type InputInvalid, malformed } from "../../domain/refusals.ts"
import { partsOfKey } from "../../domain/Row.ts"
import { headerBytes } from "../../domain/transcriptFile.ts"
import { fileOf, readIfPresent } from "../shared/files.ts"
import { conversationIn, groupsIn, revisionOf, sizeOf, textAt, unreadable } from "../shared/transcriptLines.ts"
import { type Database, openDatabase } from "./Database.ts"
import { insert } from "./entryRows.ts"
import { patiently } from "./statements.ts"

export interface ImportInput {
  /** The folder that has `transcripts` and `bindings` in it. */
  readonly copilotHome: string
  /** That of the layer that is to read them, or the name of a cluster's agent. */
  readonly namespace?: string | undefined
}

export interface Imported {
  /** The ids of the conversations that were copied. */
  readonly imported: ReadonlyArray<string>
  /** Those that the database already had. They are left as they are. */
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

/** All of the conversation or none of it. False if the database has it already. */
const copy = Effect.fnUntraced(function* (database: Database, conversation: Conversation) {
  const { sql } = database
  const path = fileOf(conversation, "transcripts", "jsonl")
  const [binding, stats] = yield* Effect.try({
    try: () => {
      revisionOf(path, sizeOf(path))
      return [bindingAt(fileOf(conversation, "bindings", "json")), statSync(path, { throwIfNoEntry: false })] as const
    },
    catch: unreadable,
  })
  const added = yield* sql`
    INSERT INTO copilot_conversations (${database.columns}, written_at, binding)
    VALUES (${database.valuesOf(conversation)}, ${stats?.mtime.getTime() ?? null}, ${jsonOf(portable(binding)) ?? null})
    ON CONFLICT (conversation) DO NOTHING RETURNING revision`
  if (added.length === 0) return false
  yield* Stream.runForEach(groupsIn(path, 0, stats?.size ?? 0), ({ entries }) =>
    insert(
      sql,
      database.keyOf(conversation),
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
        const isNew = yield* patiently(database.sql.withTransaction(copy(database, conversation)))
        report[isNew ? "imported" : "skipped"].push(conversation.id)
      }).pipe(
        Effect.catchTag("TranscriptUnreadable", ({ cause }) =>
          Effect.sync(() => report.failed.push({ file, message: messageOf(cause) })),
        ),
      )
    }
    return report
  }).pipe(Effect.withSpan("importHome"))

import type * as Config from "effect/Config"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import type { MigrationError } from "effect/sql/Migrator"
import type { SqlClient } from "effect/sql/SqlClient"
import type { SqlError } from "effect/sql/SqlError"
import { Limits } from "../../domain/Limits.ts"
import { Bindings } from "../../services/Bindings.ts"
import { Transcript } from "../../services/Transcript.ts"
import { invalidSetting } from "../Settings.ts"
import { flawInNamespace, type Namespace, openDatabase } from "./Database.ts"
import { makeBindings } from "./SqlBindings.ts"
import { makeTranscript } from "./SqlTranscript.ts"

export interface StoreOptions {
  /** Conversations are stored under this name, and kept apart from those under any other. */
  readonly namespace: Namespace
  /** How long a conversation stays with a process that has died or frozen: 15 by default. */
  readonly claimSeconds?: number | undefined
}

export const defaultClaimSeconds = 15

const isSeconds = Schema.is(Limits.fields.queueTimeoutSeconds)

export const checkSeconds = (name: string, seconds: number): Effect.Effect<number, Config.ConfigError> =>
  isSeconds(seconds)
    ? Effect.succeed(seconds)
    : Effect.fail(invalidSetting(`${name} must be a number from 1 to 86400, not ${String(seconds)}.`))

/** `Transcript` and `Bindings` in the app's PostgreSQL or SQLite database. It creates and migrates its tables. */
export const layer = (
  options: StoreOptions,
): Layer.Layer<Transcript | Bindings, Config.ConfigError | MigrationError | SqlError, SqlClient> =>
  Layer.effectContext(
    Effect.gen(function* () {
      // A program in JavaScript may give no options at all.
      const flaw = flawInNamespace(options?.namespace)
      if (flaw) return yield* Effect.fail(invalidSetting(flaw))
      const seconds = yield* checkSeconds("claimSeconds", options.claimSeconds ?? defaultClaimSeconds)
      const database = yield* openDatabase(options.namespace)
      const bindings = yield* makeBindings(database, seconds)
      return Context.make(Transcript, makeTranscript(database)).pipe(Context.add(Bindings, bindings))
    }),
  )

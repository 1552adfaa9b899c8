import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Schedule from "effect/Schedule"
import * as Schema from "effect/Schema"
import * as Semaphore from "effect/Semaphore"
import { randomUUID } from "node:crypto"
import { bindingIn, type Conversation, emptyBinding, jsonOf } from "../../domain/history/Binding.ts"
import { Bindings, type Claim, ClaimLost } from "../../services/Bindings.ts"
import { logWarning } from "../../services/log.ts"
import { asOwn } from "../../services/OwnStore.ts"
import { inRealTime } from "../../waits/timeLimit.ts"
import { unlessConnectionIsTaken } from "./callersTransaction.ts"
import type { Database } from "./Database.ts"
import { readLong, unlessLong } from "./longTexts.ts"
import { explain, rowsOf, unavailable } from "./statements.ts"

const bindingRows = rowsOf(Schema.Struct({ binding: Schema.NullOr(Schema.String) }))

/** A binding's JSON from a row that `unlessLong` has selected. The rows that it owes may have images. */
const wholeJson = ({ sql, patiently }: Database, key: string, json: string | null | undefined) =>
  json === ""
    ? patiently(readLong(sql, "copilot_conversations", "binding", sql`conversation = ${key}`))
    : Effect.succeed(json ?? undefined)

/** The statements of one claim. The row names its holder by a token, so one that has lost it changes nothing. */
const leaseOf = (database: Database, conversation: Conversation, millis: number) => {
  const { sql, patiently, now } = database
  const [key, token] = [database.keyOf(conversation), randomUUID()]
  const isOurs = sql`conversation = ${key} AND holder = ${token}`
  const until = sql`${now} + ${millis}`

  const take = sql`
    INSERT INTO copilot_conversations AS old (${database.columns}, holder, held_until)
    VALUES (${database.valuesOf(conversation)}, ${token}, ${until})
    ON CONFLICT (conversation) DO UPDATE SET holder = excluded.holder, held_until = excluded.held_until, next_until = 0
    WHERE old.holder = ${token} OR (old.held_until < ${now} AND (old.next_holder = ${token} OR old.next_until < ${now}))
    RETURNING ${unlessLong(sql, "binding")}`
  // Without a place in line, a busy process would always take the conversation again before one that polls.
  const queueAsNext = sql`
    UPDATE copilot_conversations SET next_holder = ${token}, next_until = ${now} + 1000
    WHERE conversation = ${key} AND (next_holder = ${token} OR next_until < ${now})`

  /** Undefined leaves the binding as it is, and null deletes it. */
  const setting = (json: string | null | undefined) => (json === undefined ? sql`` : sql`binding = ${json},`)
  return {
    key,
    token,
    /** Waits for the conversation, and gives its binding. */
    acquire: Effect.gen(function* () {
      for (;;) {
        const [taken] = yield* bindingRows(patiently(take))
        if (taken) return yield* wholeJson(database, key, taken.binding)
        yield* patiently(queueAsNext)
        yield* inRealTime(Effect.sleep("50 millis"))
      }
    }),
    /** False if the claim is lost. */
    renew: (json?: string | null) =>
      patiently(
        sql`UPDATE copilot_conversations SET ${setting(json)} held_until = ${until} WHERE ${isOurs} RETURNING holder`,
      ).pipe(Effect.map((rows) => rows.length > 0)),
    release: (json?: string | null) =>
      patiently(sql`
        UPDATE copilot_conversations SET ${setting(json)} holder = NULL, held_until = 0 WHERE ${isOurs}
        RETURNING written_at`).pipe(
        Effect.tap(([row]) => (row?.["written_at"] === null ? patiently(database.deleteIfEmpty(key)) : Effect.void)),
        Effect.asVoid,
      ),
  }
}

/** A claim is a lease: its holder renews it, and `seconds` after the last renewal another process may take it. */
export const makeBindings = Effect.fnUntraced(function* (database: Database, seconds: number) {
  const { sql, patiently, tokens } = database
  const layerScope = yield* Effect.scope
  /** Releases that the database has not taken yet. Their bindings may owe rows that are nowhere else. */
  const unreleased = new Map<string, Effect.Effect<void, unknown>>()

  /** Releases a claim. If the database is down, this stops waiting, and goes on trying in the background. */
  const releaseSoon = Effect.fnUntraced(function* (key: string, releasing: Effect.Effect<void, unknown>) {
    const release: Effect.Effect<void, unknown> = Effect.map(releasing, () => {
      if (unreleased.get(key) === release) unreleased.delete(key)
    })
    unreleased.set(key, release)
    const trying = yield* release.pipe(Effect.retry(Schedule.spaced("1 second")), Effect.forkIn(layerScope))
    if (yield* Fiber.await(trying).pipe(Effect.timeout("6 seconds"), Effect.isFailure))
      yield* logWarning("The database does not answer. A conversation's binding will be saved once it does.")
  }, inRealTime)

  const mayClaim = Effect.mapError(unlessConnectionIsTaken(sql), unavailable)

  const claim = Effect.fn("Bindings.claim")(function* (conversation: Conversation) {
    const { key, token, acquire, renew, release } = leaseOf(database, conversation, seconds * 1000)
    yield* mayClaim
    yield* Effect.mapError(unreleased.get(key) ?? Effect.void, unavailable)

    let [binding, stored, durable] = [emptyBinding, emptyBinding, false]
    const changed = () => (durable && binding !== stored ? (jsonOf(binding) ?? null) : undefined)
    // The finalizer is added before the wait, because an interrupted wait may have taken the claim all the same.
    yield* Effect.addFinalizer(() =>
      Effect.suspend(() => {
        if (tokens.get(key) === token) tokens.delete(key)
        return releaseSoon(key, release(changed()))
      }),
    )
    const loaded = bindingIn(yield* Effect.mapError(acquire, unavailable))
    binding = stored = loaded.binding
    durable = !loaded.isNewer
    tokens.set(key, token)

    const lost = yield* Deferred.make<never, ClaimLost>()
    const lose = Effect.suspend(() => {
      const error = new ClaimLost({ conversation: conversation.id })
      return Effect.andThen(Deferred.fail(lost, error), Effect.fail(error))
    })
    const keep = (json?: string | null) =>
      renew(json).pipe(
        Effect.mapError(unavailable),
        Effect.flatMap((isHeld) => (isHeld ? Effect.void : lose)),
      )
    yield* Effect.ignore(keep()).pipe(Effect.delay((seconds * 1000) / 3), Effect.forever, inRealTime, Effect.forkScoped)

    // Of two saves at once, the earlier one could reach the database last.
    const saving = yield* Semaphore.make(1)
    const save = Effect.suspend(() => {
      const saved = binding
      return Effect.map(keep(changed()), () => void (stored = saved))
    }).pipe(saving.withPermits(1))
    return {
      durable,
      save,
      lost: Deferred.await(lost),
      get: () => binding,
      update: (change) => void (binding = change(binding)),
    } satisfies Claim
  })

  const peek = Effect.fn("Bindings.peek")(
    function* (conversation: Conversation) {
      const key = database.keyOf(conversation)
      const selecting = sql`SELECT ${unlessLong(sql, "binding")} FROM copilot_conversations WHERE conversation = ${key}`
      const [row] = yield* bindingRows(patiently(selecting))
      return bindingIn(yield* wholeJson(database, key, row?.binding)).binding
    },
    Effect.catch((error) => Effect.as(logWarning(`Could not read a binding: ${explain(error)}`), emptyBinding)),
  )

  return asOwn(Bindings.of({ claim, peek }), { mayClaim })
})

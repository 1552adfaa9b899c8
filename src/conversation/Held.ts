import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import type * as Scope from "effect/Scope"
import * as Struct from "effect/Struct"
import { randomUUID } from "node:crypto"
import type { WaitRefused } from "../domain/failure/refusals.ts"
import { type Binding, type Conversation, emptyBinding, keyOf } from "../domain/history/Binding.ts"
import { type ConversationMemory, makeMemory } from "../domain/history/Memory.ts"
import type { KeyedRow, Row } from "../domain/history/Row.ts"
import { Bindings, type Claim, type ClaimError } from "../services/Bindings.ts"
import { Lifetime } from "../services/Lifetime.ts"
import { logWarning } from "../services/log.ts"
import { SentMessages } from "../services/SentMessages.ts"
import { Settings } from "../services/Settings.ts"
import { MirrorWriteFailed, Transcript } from "../services/Transcript.ts"
import { TranscriptMirror } from "../services/TranscriptMirror.ts"
import { lock } from "./lock.ts"

type Group = ReadonlyArray<KeyedRow>

/** The ids of a group's entries. Undefined if the group could not be stored, and is now owed. */
export type Ids = ReadonlyArray<string> | undefined

const writeLimit = "10 seconds"

/** A conversation's stores, for whoever has it to itself. No other folder is given one. */
const makeHeld = Effect.fnUntraced(function* (
  ref: Conversation,
  claim: Claim,
  memory: ConversationMemory,
  { transcript, mirror }: { readonly transcript: Transcript["Service"]; readonly mirror: TranscriptMirror["Service"] },
  beside?: Conversation,
) {
  const set = (fields: Partial<Binding>) => claim.update((binding) => ({ ...binding, ...fields }))
  let why: unknown = "the store has refused it"
  const append: typeof transcript.append = (...given) =>
    Effect.tapError(transcript.append(...given), ({ cause }) => Effect.sync(() => (why = cause)))
  const fork = Effect.runForkWith(Context.add(yield* Effect.context<never>(), Transcript, { ...transcript, append }))

  // The second line of defence: the mirror absorbs its typed errors, and this absorbs a defect or a hang.
  const contained = (group: Group) =>
    Effect.suspend(() => {
      const writing = fork(Effect.suspend(() => mirror.write(ref, group)))
      // A write that is already done needs no timer, which would cost more than the write.
      return (
        writing.pollUnsafe() ??
        Fiber.join(writing).pipe(
          Effect.timeout(writeLimit),
          Effect.tapError(() => Effect.sync(() => ((why = `no answer in ${writeLimit}`), writing.interruptUnsafe()))),
        )
      )
    }).pipe(
      Effect.catchCause((cause) => Effect.as(Effect.logWarning("The transcript mirror failed", cause), undefined)),
    )

  let latest: Effect.Effect<Ids> = Effect.succeed([])
  const flush = Effect.suspend(() => latest)
  yield* Effect.addFinalizer(() => flush)

  /** Starts the write at once, behind all earlier ones. To interrupt the wait for it does not stop it. */
  const write = (group: Group, onDone: (ids: Ids) => void) => {
    const writing = latest.pipe(
      // Behind rows that are owed, the rest are owed too. That keeps their order, and a hung store costs one wait.
      Effect.flatMap(() => (claim.get().unwritten.length > 0 ? Effect.undefined : contained(group))),
      Effect.map((ids) => {
        const { seen, unwritten } = claim.get()
        if (ids) set({ seen: [...seen, ...ids] })
        else if (!unwritten.some(([first]) => first?.key === group[0]?.key)) set({ unwritten: [...unwritten, group] })
        onDone(ids)
        return ids
      }),
    )
    return (latest = Fiber.join(fork(writing)))
  }

  /** Writes these of the owed groups, and drops the others. */
  const rewrite = (owed: ReadonlyArray<Group>) => {
    set({ unwritten: [] })
    for (const group of owed) void write(group, (ids) => ids?.[0] && memory.rename(group[0]?.key ?? "", ids[0]))
    return flush
  }

  const notStored = (what: string) =>
    new MirrorWriteFailed({ cause: `${what} was not stored (${String(why)}). Ask again when the store works.` })

  /** For work that must know exactly what the transcript holds. */
  const payOwed = Effect.suspend(() => {
    const { unwritten } = claim.get()
    if (unwritten.length === 0) return Effect.void
    return Effect.flatMap(rewrite(unwritten), (ids) => (ids ? Effect.void : notStored("an earlier row")))
  })

  const cacheOf = beside ?? (claim.durable ? ref : undefined)
  const stores = { ref, cacheOf, isBorrowed: beside !== undefined, claim, memory, transcript }
  return { ...stores, get: claim.get, set, write, flush, rewrite, payOwed, notStored }
})

export type Held = Effect.Success<ReturnType<typeof makeHeld>>

/** The services that `hold` needs. Their union has no name, because an app's declarations could not refer to it. */
export const servicesToHold = Effect.context<
  Bindings | Lifetime | SentMessages | Settings | Transcript | TranscriptMirror
>()

/** A store that only one call was given may be gone by then, so its rows are only saved in the binding. */
const payAtClose = (ref: Conversation, usedStore: WeakRef<Transcript["Service"]>) =>
  Effect.flatMap(hold(ref), (held) =>
    held.transcript === usedStore.deref() ? Effect.asVoid(held.payOwed) : Effect.void,
  ).pipe(
    Effect.scoped,
    Effect.catch(({ message }) => logWarning(`Rows are still owed as the layer closes. ${message}`)),
    Effect.annotateLogs("conversation", ref.id),
  )

/** Takes a conversation for the scope. With `history`, a summary of another epoch's history is void. */
export const hold: (
  ref: Conversation,
  history?: { readonly epoch: string | undefined },
) => Effect.Effect<
  Held,
  ClaimError | WaitRefused,
  Bindings | Lifetime | Scope.Scope | SentMessages | Settings | Transcript | TranscriptMirror
> = Effect.fnUntraced(function* (ref, history) {
  const [claim, transcript, lifetime] = [yield* lock(ref), yield* Transcript, yield* Lifetime]
  const { epoch } = history ?? claim.get()
  if (epoch !== claim.get().epoch) claim.update((binding) => ({ ...binding, epoch, summary: undefined }))

  const services = yield* servicesToHold
  yield* Effect.addFinalizer(() =>
    Effect.sync(() => {
      if (claim.get().unwritten.length === 0) return lifetime.atClose(keyOf(ref), undefined)
      const kept = Context.pick(Bindings, Lifetime, SentMessages, Settings, TranscriptMirror)(services)
      lifetime.atClose(keyOf(ref), Effect.provide(payAtClose(ref, new WeakRef(transcript)), kept))
    }),
  )
  const memory = (yield* SentMessages).of(ref, epoch)
  return yield* makeHeld(ref, claim, memory, { transcript, mirror: yield* TranscriptMirror })
})

/** What a run that is stored nowhere starts from. */
interface Past {
  readonly read: Transcript["Service"]["read"]
  readonly binding?: Binding
  readonly memory?: ConversationMemory
  readonly beside?: Conversation
}

export const pastOfRows = (rows: ReadonlyArray<Row> | undefined): Past => {
  const entries = (rows ?? []).map((row) => ({ id: "", row }))
  return { read: () => Effect.succeed({ entries, cursor: { revision: "", position: "" }, chosen: rows !== undefined }) }
}

/** A conversation as its own next turn would be sent it. It takes no lock, and changes nothing. */
export const pastOf = Effect.fnUntraced(function* (beside: Conversation) {
  const [transcript, stored] = [yield* Transcript, yield* (yield* Bindings).peek(beside)]
  const past: Past = {
    beside,
    read: (_, window) => transcript.read(beside, window),
    binding: { ...emptyBinding, ...Struct.pick(stored, ["summary", "chosen", "refusedImages", "originsRefusedAt"]) },
    memory: { ...makeMemory().of(beside, undefined), get: (yield* SentMessages).of(beside, stored.epoch).get },
  }
  return past
})

/** A conversation that is stored nowhere. It gives each new group to `onRows`. */
export const holdNowhere = (
  home: string,
  past: Past,
  onRows: ((rows: ReadonlyArray<Row>) => Effect.Effect<void>) | undefined,
) => {
  const ref: Conversation = { id: `alone:${randomUUID()}`, home }
  let { binding = emptyBinding } = past
  const update: Claim["update"] = (change) => void (binding = change(binding))
  const claim: Claim = { durable: false, save: Effect.void, lost: Effect.never, get: () => binding, update }
  // A summary that is made midway needs ids to end at.
  const append = (_: Conversation, group: Group) =>
    Effect.as(
      onRows?.(group.map(({ row }) => row)) ?? Effect.void,
      group.map(({ key }) => key),
    )
  const transcript = Transcript.of({
    read: past.read,
    since: () => Effect.undefined,
    append,
    clear: () => Effect.void,
    entries: () => Effect.succeed([]),
    truncate: () => Effect.void,
    list: () => Effect.succeed([]),
  })
  return makeHeld(
    ref,
    claim,
    past.memory ?? makeMemory().of(ref, undefined),
    { transcript, mirror: { write: append } },
    past.beside,
  )
}

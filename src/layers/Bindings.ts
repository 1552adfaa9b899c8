import * as Cache from "effect/Cache"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as RcMap from "effect/RcMap"
import type * as Scope from "effect/Scope"
import * as Semaphore from "effect/Semaphore"
import { renameSync, rmSync, writeFileSync } from "node:fs"
import { access, readdir, readFile } from "node:fs/promises"
import { join } from "node:path"
import {
  type Binding,
  bindingIn,
  type Conversation,
  idsAmong,
  jsonOf,
  keyOf,
  onlyMovesSessionInMemory,
  type Position,
  positionOf,
  sessionsOnDiskIn,
} from "../domain/history/Binding.ts"
import { Bindings, HomeNotWritable } from "../services/Bindings.ts"
import { asOwn, type OwnStore } from "../services/OwnStore.ts"
import { fileOf, readIfPresent, syncFoldersOf } from "./files/disk.ts"
import { lockFile } from "./files/fileLock.ts"
import { deleteSessionFolder } from "./files/sessionFolders.ts"
import { storedIdsIn } from "./files/storedIds.ts"

interface Storage extends Pick<OwnStore, "isInHome" | "storedIds"> {
  readonly lock: (conversation: Conversation) => Effect.Effect<void, unknown, Scope.Scope>
  readonly read: (conversation: Conversation) => string | undefined
  readonly write: (conversation: Conversation, json: string | undefined, mustLast: boolean) => void
}

/** Far more than there can be open sessions. A session whose position is forgotten is rebuilt. */
const positionsKept = 10_000

const make = (storage: Storage) => {
  /** Bindings that could not be saved. When the disk is full, the rows that they owe are nowhere else. */
  const unsaved = new Map<string, { readonly binding: Binding; readonly over: string }>()

  /** Where each conversation's session has got to since its binding was written, the least recently moved first. */
  const positions = new Map<string, { readonly session: string | undefined; readonly position: Position }>()

  const keepPosition = (key: string, binding: Binding) => {
    positions.set(key, { session: binding.sessionId, position: positionOf(binding) })
    for (const oldest of positions.keys().take(Math.max(0, positions.size - positionsKept))) positions.delete(oldest)
  }

  const load = (conversation: Conversation) => {
    const json = Option.getOrUndefined(Option.liftThrowable(storage.read)(conversation))
    const { binding: written, isNewer } = bindingIn(json)
    const moved = positions.get(keyOf(conversation))
    const stored = moved && moved.session === written.sessionId ? { ...written, ...moved.position } : written
    const kept = unsaved.get(keyOf(conversation))
    const binding = kept?.binding ?? stored
    // Another process may have saved rows of its own since.
    const theirs = kept && kept.over !== (json ?? "") ? stored.unwritten : []
    return {
      json,
      stored,
      binding: theirs.length > 0 ? { ...binding, unwritten: [...binding.unwritten, ...theirs] } : binding,
      durable: !isNewer,
    }
  }

  const bindings = Bindings.of({
    peek: (conversation) => Effect.sync(() => load(conversation).binding),

    claim: Effect.fn("Bindings.claim")(function* (conversation) {
      const notWritable = (cause: unknown) => new HomeNotWritable({ home: conversation.home, cause })
      const key = keyOf(conversation)
      yield* storage.lock(conversation).pipe(Effect.mapError(notWritable))

      const { durable, ...loaded } = load(conversation)
      let { binding, stored, json: over = "" } = loaded
      const save = Effect.try({
        try: () => {
          if (!durable || binding === stored) return
          unsaved.set(key, { binding, over })
          positions.delete(key)
          if (onlyMovesSessionInMemory(stored, binding)) keepPosition(key, binding)
          else {
            const json = jsonOf(binding)
            storage.write(conversation, json, binding.unwritten.length > 0 || binding.started !== undefined)
            over = json ?? ""
          }
          unsaved.delete(key)
          stored = binding
        },
        catch: notWritable,
      })
      yield* Effect.addFinalizer(() => save.pipe(Effect.catch((error) => Effect.logWarning(error.message))))
      return {
        durable,
        save,
        lost: Effect.never,
        get: () => binding,
        update: (change) => void (binding = change(binding)),
      }
    }),
  })
  const storedIds: OwnStore["storedIds"] = (home, prefix) =>
    Effect.map(storage.storedIds(home, prefix), (ids) => [...ids, ...idsAmong(unsaved.keys(), home, prefix)])
  return asOwn(bindings, { isInHome: storage.isInHome, storedIds })
}

/** Version 0.1.0 kept each conversation's session on disk, as a second copy of the chat. */
const deleteNamedSessions = (home: string) =>
  Effect.tryPromise(async () => {
    await access(join(home, "session-state"))
    for (const name of await readdir(join(home, "bindings"))) {
      const json = name.endsWith(".json") ? await readFile(join(home, "bindings", name), "utf8").catch(() => "") : ""
      for (const id of sessionsOnDiskIn(json)) await deleteSessionFolder(home, id)
    }
  }).pipe(Effect.ignore)

// The files are a few hundred bytes, for which a trip to the thread pool costs more than the call.
const onDisk = Effect.map(Cache.make({ lookup: deleteNamedSessions, capacity: Infinity }), (cleaned): Storage => ({
  isInHome: true,
  storedIds: storedIdsIn("bindings", "json"),
  lock: (conversation) =>
    Effect.andThen(
      Effect.uninterruptible(Cache.get(cleaned, conversation.home)),
      lockFile(fileOf(conversation, "bindings", "held")),
    ),
  read: (conversation) => readIfPresent(fileOf(conversation, "bindings", "json")),
  write: (conversation, json, mustLast) => {
    const path = fileOf(conversation, "bindings", "json")
    if (json === undefined) return [`${path}.new`, path].forEach((file) => rmSync(file, { force: true }))
    writeFileSync(`${path}.new`, json, { mode: 0o600, flush: mustLast })
    renameSync(`${path}.new`, path)
    if (mustLast) syncFoldersOf(path)
  },
}))

/** Keeps each binding in a file under its conversation's home. */
export const layer: Layer.Layer<Bindings> = Layer.effect(Bindings, Effect.map(onDisk, make))

export const layerMemory: Layer.Layer<Bindings> = Layer.effect(
  Bindings,
  Effect.map(RcMap.make({ lookup: (_key: string) => Semaphore.make(1) }), (locks) => {
    const stored = new Map<string, string>()
    return make({
      isInHome: false,
      storedIds: (home, prefix) => Effect.sync(() => idsAmong(stored.keys(), home, prefix)),
      lock: (conversation) => Effect.flatMap(RcMap.get(locks, keyOf(conversation)), (lock) => lock.takeScoped(1)),
      read: (conversation) => stored.get(keyOf(conversation)),
      write: (conversation, json) =>
        json === undefined ? stored.delete(keyOf(conversation)) : stored.set(keyOf(conversation), json),
    })
  }),
)

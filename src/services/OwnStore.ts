import * as Effect from "effect/Effect"
import type { WaitRefused } from "../domain/failure/refusals.ts"
import type { Conversation } from "../domain/history/Binding.ts"
import type { DatabaseUnavailable } from "./Bindings.ts"
import type { TranscriptUnreadable } from "./Transcript.ts"

/** What our own `Transcript` and `Bindings` know beyond their contracts. */
export interface OwnStore {
  /** It keeps its files in the conversation's home. */
  readonly isInHome: boolean
  /** Fails if this caller could never be given a claim, and so must not wait for one. */
  readonly mayClaim: Effect.Effect<void, DatabaseUnavailable>
  /** The ids with this prefix of which it has anything at all, such as what a crash has left. */
  readonly storedIds: (home: string, prefix: string) => Effect.Effect<ReadonlyArray<string>, TranscriptUnreadable>
  /** Waits for the requests that a cluster has stored for the conversation so far. */
  readonly awaitRequests: (conversation: Conversation) => Effect.Effect<void, DatabaseUnavailable | WaitRefused>
  /** Deletes the copies that a database has of rows which have been removed. */
  readonly purge: (conversation: Conversation) => Effect.Effect<void, DatabaseUnavailable>
}

/** A property under a symbol stays with a store that an app spreads into a wrapper, and is no part of the contract. */
const own = Symbol.for("copilot/OwnStore")

const foreign: OwnStore = {
  isInHome: false,
  mayClaim: Effect.void,
  storedIds: () => Effect.succeed([]),
  awaitRequests: () => Effect.void,
  purge: () => Effect.void,
}

export const asOwn = <Store extends object>(store: Store, extras: Partial<OwnStore>): Store => ({
  ...store,
  [own]: { ...foreign, ...extras },
})

const isOwn = (store: object): store is { readonly [own]: OwnStore } => own in store

export const extrasOf = (store: object): OwnStore => (isOwn(store) ? store[own] : foreign)

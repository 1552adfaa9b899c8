import * as Context from "effect/Context"
import * as Data from "effect/Data"
import type * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { Binding, Conversation } from "../domain/Binding.ts"

export class HomeNotWritable extends Data.TaggedError("HomeNotWritable")<{
  readonly home: string
  readonly cause: unknown
  /** The bindings are in a database, and the home's folder is not at fault. */
  readonly inDatabase?: boolean | undefined
}> {
  override get message(): string {
    if (this.inDatabase) return `Cannot use the conversation in its database: ${String(this.cause)}`
    return `Cannot write to copilotHome ${this.home} (${String(this.cause)}). Fix its permissions, or choose another copilotHome.`
  }
}

/** A conversation's binding, for whoever has the conversation to itself. */
export interface Claim {
  readonly get: () => Binding
  /** Changes the binding in memory. It is saved when the claim ends. */
  readonly update: (change: (binding: Binding) => Binding) => void
  readonly save: Effect.Effect<void, HomeNotWritable>
  /** False if nothing will be saved: the turn stands alone, or a newer release wrote the binding. */
  readonly durable: boolean
  /** Fails if another holder takes the conversation, which can happen where claims expire. That ends the turn. */
  readonly lost?: Effect.Effect<never, HomeNotWritable> | undefined
}

export class Bindings extends Context.Tag("copilot/Bindings")<
  Bindings,
  {
    /** Waits until no other turn, in this process or another, has the conversation. */
    readonly claim: (conversation: Conversation) => Effect.Effect<Claim, HomeNotWritable, Scope.Scope>
    /** The binding as last saved, without waiting. */
    readonly peek: (conversation: Conversation) => Effect.Effect<Binding>
  }
>() {}

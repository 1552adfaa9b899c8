import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import type { Binding, Conversation } from "../domain/history/Binding.ts"
import { cause, worded } from "../domain/json/fields.ts"

export class HomeNotWritable extends Schema.TaggedError<HomeNotWritable>()("HomeNotWritable", {
  home: Schema.String,
  cause,
  ...worded,
}) {
  override get message(): string {
    return `Cannot write to copilotHome ${this.home} (${String(this.cause)}). Fix its permissions, free some space, or choose another copilotHome.`
  }
}

export class DatabaseUnavailable extends Schema.TaggedError<DatabaseUnavailable>()("DatabaseUnavailable", {
  detail: Schema.String,
  ...worded,
}) {
  override get message(): string {
    return `Cannot use the database: ${this.detail}`
  }
}

/** Where claims expire, another holder has taken the conversation. */
export class ClaimLost extends Schema.TaggedError<ClaimLost>()("ClaimLost", {
  conversation: Schema.String,
  ...worded,
}) {
  override get message(): string {
    return `This process paused for so long that another took the conversation ${JSON.stringify(this.conversation)}. Ask again.`
  }
}

export type ClaimError = ClaimLost | DatabaseUnavailable | HomeNotWritable

/** A conversation's binding, for whoever has the conversation to itself. */
export interface Claim {
  readonly get: () => Binding
  /** Changes the binding in memory. It is saved when the claim ends. */
  readonly update: (change: (binding: Binding) => Binding) => void
  readonly save: Effect.Effect<void, ClaimError>
  /** False if nothing will be saved: the turn stands alone, or a newer release wrote the binding. */
  readonly durable: boolean
  /** Fails if another holder takes the conversation, which ends the turn. Where claims do not expire, it never ends. */
  readonly lost: Effect.Effect<never, ClaimLost>
}

export class Bindings extends Context.Service<
  Bindings,
  {
    /** Waits until no other turn, in this process or another, has the conversation. */
    readonly claim: (conversation: Conversation) => Effect.Effect<Claim, ClaimError, Scope.Scope>
    /** The binding as last saved, without waiting. */
    readonly peek: (conversation: Conversation) => Effect.Effect<Binding>
  }
>()("copilot/Bindings") {}

import * as Cause from "effect/Cause"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import type { ToolCall } from "../domain/history/Row.ts"
import { worded } from "../domain/json/fields.ts"
import type { Signal } from "../domain/runtime/Signal.ts"
import type { Tool, ToolDefinition, ToolOutput } from "../domain/turn/Tool.ts"
import { logCrash } from "./log.ts"

export class ToolSchemaInvalid extends Schema.TaggedError<ToolSchemaInvalid>()("ToolSchemaInvalid", {
  tool: Schema.String,
  flaw: Schema.String,
  ...worded,
}) {
  override get message(): string {
    return `The tool ${JSON.stringify(this.tool)} cannot be offered to the model: ${this.flaw}.`
  }
}

/** A defect's text is for the developer, and may hold anything. An interruption ends the turn. */
export const unlessItCrashes = <R>({ name }: ToolDefinition, run: Effect.Effect<ToolOutput, never, R>) =>
  Effect.catchCause(run, (cause): Effect.Effect<ToolOutput> =>
    Cause.hasInterruptsOnly(cause)
      ? Effect.failCause(cause)
      : Effect.as(logCrash(`The tool ${name}`)(cause), {
          text: "The tool failed because of an internal error.",
          isError: true,
        }),
  )

/** Never rejects: the runtime would hide the reason from the model. */
export type CallTool = (call: ToolCall) => Promise<ToolOutput>

/** Offers tools to the runtime, and runs its calls. */
export class ToolBridge extends Context.Service<
  ToolBridge,
  {
    readonly describe: (
      tools: ReadonlyArray<ToolDefinition>,
    ) => Effect.Effect<ReadonlyArray<ToolDefinition>, ToolSchemaInvalid>
    /** Each call is a fiber of the scope, and ends with it. */
    readonly open: <R>(
      tools: ReadonlyArray<Tool<R>>,
      report: (signal: Signal) => void,
    ) => Effect.Effect<CallTool, never, R | Scope.Scope>
  }
>()("copilot/ToolBridge") {}

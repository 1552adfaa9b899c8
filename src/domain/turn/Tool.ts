import type * as Effect from "effect/Effect"
import type { Image, ToolCall } from "../history/Row.ts"

export interface ToolOutput {
  /** What the model reads. */
  readonly text: string
  readonly images?: ReadonlyArray<Image> | undefined
  readonly isError?: boolean | undefined
  /** Stored in the transcript; never shown to the model. */
  readonly details?: unknown
  /** End the turn with no further model call. */
  readonly endsTurn?: boolean | undefined
}

export interface ToolDefinition {
  readonly name: string
  readonly description: string
  /** A JSON Schema for an object. */
  readonly parameters: object
}

export interface Tool<R = never> extends ToolDefinition {
  /** Wait for earlier calls, and hold back later ones. */
  readonly sequential?: boolean | undefined
  /**
   * A call does not run. The turn ends with it in `pending`, and `resume` takes the decision. A function decides for each
   * call, and one that does not return false makes it wait.
   */
  readonly needsApproval?: boolean | ((given: unknown, callId: string) => boolean) | undefined
  /** What is wrong with a call's arguments. Nobody is asked to approve such a call, and the model is told at once. */
  readonly check?: ((given: unknown) => string | undefined) | undefined
  readonly run: (call: ToolCall, progress: (text: string) => void) => Effect.Effect<ToolOutput, never, R>
}

/** Why the runtime would refuse this tool, or drop it without a word. */
export const flawOf = (tool: ToolDefinition, earlierNames: ReadonlySet<string>): string | undefined => {
  if (!/^[\w-]{1,64}$/.test(tool.name)) return "its name may hold only letters, digits, _ and -, and at most 64 of them"
  if (earlierNames.has(tool.name)) return "another tool has the same name"
  if ("type" in tool.parameters && tool.parameters.type !== "object") return "its parameters must be an object"
  return undefined
}

/** A schema with no root `type` makes the runtime leave the tool out of the request. */
export const definitionOf = ({ name, description, parameters }: ToolDefinition): ToolDefinition => ({
  name,
  description,
  parameters: { type: "object", ...parameters },
})

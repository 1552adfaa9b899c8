import * as Effect from "effect/Effect"
import type { AttemptInput, ModelInput } from "../domain/Attempt.ts"
import type { Identity } from "../domain/Identity.ts"
import { clampEffort } from "../domain/Model.ts"
import type { ToolDefinition } from "../domain/Tool.ts"
import { Catalog } from "../services/Catalog.ts"
import type { Runtime, SessionSetup } from "../services/CopilotSdk.ts"

/** What the runtime assumes of a model whose limit it is not told. */
export const defaultPromptLimit = 128_000

export const modelOf = (input: ModelInput): string => input.model?.trim() || "auto"

/** The session's config: the model checked against the account, and the effort against the model. */
export const sessionSetup = Effect.fnUntraced(function* <R>(
  input: ModelInput & Partial<AttemptInput<R>>,
  runtime: Runtime,
  identity: Identity,
  tools: ReadonlyArray<ToolDefinition>,
) {
  const { endpoint, reasoningEffort } = input
  const known = endpoint ? undefined : yield* (yield* Catalog).find(runtime, identity, modelOf(input))
  return {
    model: known?.id ?? modelOf(input),
    reasoningEffort: known ? clampEffort(reasoningEffort, known) : reasoningEffort,
    promptLimit: known?.promptLimit ?? endpoint?.maxPromptTokens,
    vision: endpoint?.vision,
    instructions: input.instructions ?? "",
    tools,
    asksUser: input.onQuestion !== undefined && !tools.some(({ name }) => name === "ask_user"),
    workingDirectory: input.workingDirectory,
    infiniteSessions: input.infiniteSessionConfig,
    telemetry: input.enableSessionTelemetry,
  } satisfies SessionSetup
})

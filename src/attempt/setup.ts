import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import * as Scope from "effect/Scope"
import { wireOf } from "../domain/account/Endpoint.ts"
import type { Identity } from "../domain/account/Identity.ts"
import { clampEffort, inTier } from "../domain/account/Model.ts"
import type { Agent } from "../domain/agent/Agent.ts"
import { malformed } from "../domain/failure/refusals.ts"
import { isCreditLimit, isStepLimit, mostRuntimesLost, sharedRuntimesLost } from "../domain/Limits.ts"
import type { AttemptInput } from "../domain/turn/Attempt.ts"
import { type Budget, nothingSpent } from "../domain/turn/Spent.ts"
import type { ToolDefinition } from "../domain/turn/Tool.ts"
import { Catalog } from "../services/Catalog.ts"
import { checkEndpoint } from "../services/checkEndpoint.ts"
import { ClientPool } from "../services/ClientPool.ts"
import { type Runtime, RuntimeLost, RuntimeStartFailed, type SessionSetup } from "../services/CopilotSdk.ts"
import { Settings } from "../services/Settings.ts"
import type { Bill } from "./bill.ts"
import type { TurnInput } from "./TurnInput.ts"

export const modelOf = (input: Pick<AttemptInput, "model">): string => input.model?.trim() || "auto"

/** The session's config: the endpoint checked, or the model against the account and the effort against the model. */
const sessionSetup = Effect.fnUntraced(function* <R>(
  input: Partial<AttemptInput<R>>,
  runtime: Runtime,
  identity: Identity,
  tools: ReadonlyArray<ToolDefinition>,
  agent: Agent | undefined,
) {
  const { endpoint, reasoningEffort, contextTier } = input
  if (endpoint) yield* checkEndpoint(endpoint)
  const known = endpoint ? undefined : yield* (yield* Catalog).find(runtime, identity, modelOf(input))
  // Many servers on the completions wire let a model that is held to a format call no tool.
  const hasToolsAndFormat = endpoint && wireOf(endpoint) !== "completions"
  return {
    model: known?.id ?? modelOf(input),
    reasoningEffort: known ? clampEffort(reasoningEffort, known) : reasoningEffort,
    promptLimit: known ? inTier(known, contextTier).promptLimit : endpoint?.maxPromptTokens,
    ...(known?.choices && { choices: known.choices, autoTier: input.autoTier }),
    ...(known && contextTier === "long_context" && { contextTier }),
    // The catalog says nothing of what `auto` can do, and it picks a model that sees images when there are any.
    vision: known ? known.vision || known.id === "auto" : endpoint?.vision,
    instructions: input.instructions ?? "",
    tools,
    asksUser: input.onQuestion !== undefined && !tools.some(({ name }) => name === "ask_user"),
    workingDirectory: agent?.workingDirectory ?? input.workingDirectory,
    ...(agent && { agent }),
    ...(input.messages && { plainPrompts: true }),
    takesFormat: known ? known.structuredOutputs : hasToolsAndFormat || (tools.length === 0 && !agent),
    infiniteSessions: input.infiniteSessionConfig,
    telemetry: input.enableSessionTelemetry,
  } satisfies SessionSetup
})

/** Gives a turn a runtime for each of its runs, and another when that one is lost. */
export const makeRuntimes = <R>(
  input: Partial<AttemptInput<R>>,
  currentIdentity: () => Identity,
  bill: Bill,
  tools: ReadonlyArray<ToolDefinition>,
  agent?: Agent,
) => {
  let lost = 0

  /** A runtime that is too old to know the model is left for a new one. */
  const lease = Effect.gen(function* () {
    // The turn may be what kills them. On a runtime of its own it costs no other turn, and no other can cost it.
    const workload = { startsPrograms: agent !== undefined, env: agent?.env, alone: lost >= sharedRuntimesLost }
    const identity = currentIdentity()
    if (identity.credential._tag === "LoggedInUser" && agent?.env["GH_TOKEN"])
      return yield* malformed("The runtime would sign in with env's GH_TOKEN. Give the turn a credential of its own.")
    for (let mayChange = true; ; mayChange = false) {
      const scope = yield* Scope.fork(yield* Effect.scope)
      const lease = yield* Scope.provide((yield* ClientPool).lease(identity, workload), scope)
      const setup = yield* Effect.result(sessionSetup(input, lease.runtime, identity, tools, agent))
      if (Result.isSuccess(setup) || !mayChange || !lease.runtime.isRetired())
        return { identity, lease, setup: yield* Effect.fromResult(setup), meter: yield* bill.meterFor(lease, identity) }
      yield* Scope.close(scope, Exit.void)
    }
  })

  /** Whether this error is the death of a runtime, and the turn may have another. */
  const replaces = (error: unknown) =>
    (error instanceof RuntimeLost || (error instanceof RuntimeStartFailed && wasKilled(error))) &&
    ++lost < mostRuntimesLost

  return { lease, replaces }
}

/** The SDK's words for a process that a signal has ended, before or during its greeting. */
const wasKilled = ({ detail }: RuntimeStartFailed) => /with code null|connection failed/.test(detail)

/** The turn's limits on model calls and on credits. */
export const budgetOf = Effect.fnUntraced(function* <R>(input: TurnInput<R>) {
  const settings = yield* Settings
  const maxSteps = input.maxSteps ?? settings.maxSteps
  const maxCredits = input.maxCreditsPerTurn ?? settings.maxCreditsPerTurn
  if (!isStepLimit(maxSteps)) return yield* malformed(`maxSteps is ${maxSteps}. Give a whole number from 1 up.`)
  if (!isCreditLimit(maxCredits)) return yield* malformed(`maxCreditsPerTurn is ${maxCredits}. Give a number above 0.`)
  const creditsLeft = input.creditsLeft ?? Infinity
  if (!Predicate.isNumber(creditsLeft) || Number.isNaN(creditsLeft))
    return yield* malformed("creditsLeft is no number. Give one, or leave it out.")
  return { maxSteps, maxCredits, creditsLeft, spent: input.spent ?? nothingSpent } satisfies Budget
})

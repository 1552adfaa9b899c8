import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Layer from "effect/Layer"
import * as Logger from "effect/Logger"
import type * as LogLevel from "effect/LogLevel"
import * as ManagedRuntime from "effect/ManagedRuntime"
import * as References from "effect/References"
import * as Result from "effect/Result"
import { messageOf } from "../domain/failure/messageOf.ts"
import { type Copilot, layer } from "../layers/graph.ts"
import { compactSession } from "./betweenTurns/compact.ts"
import { complete, finalize } from "./betweenTurns/completions.ts"
import { forgetSession } from "./betweenTurns/forget.ts"
import { ChatPrefixes } from "./cache/ChatPrefixes.ts"
import { decodeConfig, type PluginConfig } from "./config.ts"
import type { Check } from "./doctor/Check.ts"
import { checkLive, type LiveParams } from "./doctor/live.ts"
import { refusal, toHostError } from "./host/failures.ts"
import { type AcquireLocalService, captureHost, type Host } from "./host/Host.ts"
import { log } from "./host/openclaw.ts"
import type { AgentHarnessResetParams, AgentHarnessV2, PluginCommandContext } from "./host/types.ts"
import { answerCommand } from "./meter/command.ts"
import { reportUsage, type UsageParams } from "./meter/usage.ts"
import { Warnings } from "./meter/Warnings.ts"
import { AccountModels } from "./models/AccountModels.ts"
import { accountModels } from "./models/catalog.ts"
import { IncognitoBindings } from "./transcript/incognito.ts"
import { runAttempt } from "./turn/attempt.ts"
import type { CopilotAttemptParams } from "./turn/HostTurn.ts"

type Services = Copilot | AccountModels | ChatPrefixes | IncognitoBindings | Warnings
type Method<Name extends keyof AgentHarnessV2> = NonNullable<AgentHarnessV2[Name]>

/** The part of the plugin that needs Effect. It is loaded at first use, so that OpenClaw's commands start fast. */
export interface Engine {
  readonly runAttempt: (params: CopilotAttemptParams) => ReturnType<Method<"runAttempt">>
  readonly finalize: Method<"finalizeSettledTurn">
  readonly complete: Method<"runIsolatedCompletionV2">
  readonly compact: Method<"compact">
  readonly models: Method<"loadModelCatalog">
  readonly forget: (session: AgentHarnessResetParams) => Promise<void>
  readonly answerCommand: (context: PluginCommandContext) => Promise<{ text: string }>
  readonly usage: (params: UsageParams) => Promise<string>
  readonly checkLive: (params: LiveParams) => Promise<Array<Check>>
  readonly stop: () => Promise<void>
}

const hostLevels: Partial<Record<LogLevel.LogLevel, "error" | "warn" | "info">> = {
  Fatal: "error",
  Error: "error",
  Warn: "warn",
  Info: "info",
}

const hostLogger = Logger.make(({ logLevel, message, cause, fiber }) => {
  const parts = [message, cause.reasons.length === 0 ? [] : Cause.pretty(cause)].flat().map(messageOf)
  const annotations = Object.entries(fiber.getRef(References.CurrentLogAnnotations))
  const where = annotations.map(([name, value]) => ` ${name}=${String(value)}`).join("")
  log[hostLevels[logLevel] ?? "debug"](`[copilot] ${parts.join(": ")}${where}`)
})

export const startEngine = (
  pluginConfig: unknown,
  outsideAnyTurn: <A>(run: () => A) => A,
  acquireLocalService?: AcquireLocalService,
): Engine => {
  const config = Result.getOrThrowWith(decodeConfig(pluginConfig), refusal)
  // The host has its own loop detection and run timeout, so a turn may take any number of steps.
  const runtime = ManagedRuntime.make(
    Layer.mergeAll(AccountModels.layer, ChatPrefixes.layer, IncognitoBindings.layer, Warnings.layer).pipe(
      Layer.provideMerge(layer({ ...config, shareRuntime: false, maxSteps: Infinity })),
      Layer.provideMerge(Logger.layer([hostLogger])),
    ),
  )
  const stopping = new AbortController()
  const calls = new Set<Promise<unknown>>()

  const run = <A, E>(effect: Effect.Effect<A, E, Services>, abort: AbortSignal | undefined) => {
    const signal = AbortSignal.any(abort ? [stopping.signal, abort] : [stopping.signal])
    const call = outsideAnyTurn(() => runtime.runPromiseExit(effect, { signal }))
    calls.add(call)
    return call.finally(() => calls.delete(call))
  }

  /** A harness method: one run of one Effect, under the host's abort signal. */
  const method =
    <Params, A>(
      body: (params: Params, host: Host, config: PluginConfig) => Effect.Effect<A, unknown, Services>,
      signalOf: (params: Params) => AbortSignal | undefined = () => undefined,
    ) =>
    async (params: Params): Promise<A> => {
      const exit = await run(body(params, captureHost(acquireLocalService), config), signalOf(params))
      if (Exit.isSuccess(exit)) return exit.value
      throw Cause.hasInterruptsOnly(exit.cause)
        ? new DOMException("The call was aborted.", "AbortError")
        : toHostError(Cause.squash(exit.cause))
    }

  return {
    runAttempt: (params) => runAttempt(params, captureHost(acquireLocalService), config, run),
    finalize: method(finalize, ({ attempt }) => attempt.abortSignal),
    complete: method(complete, ({ abortSignal }) => abortSignal),
    compact: method(compactSession, ({ abortSignal }) => abortSignal),
    models: method(accountModels),
    forget: method(forgetSession),
    answerCommand: method(answerCommand),
    usage: method(reportUsage),
    checkLive: method(checkLive),
    // Turns end first, so that each can still store what it has and close its session.
    stop: async () => {
      stopping.abort()
      await Promise.all(calls)
      await runtime.dispose()
    },
  }
}

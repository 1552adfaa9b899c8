import * as Effect from "effect/Effect"
import { isConfiguredEngine } from "../host/conventions.ts"
import { defined } from "../host/defined.ts"
import { context, log } from "../host/openclaw.ts"
import type { AgentMessage } from "../host/types.ts"
import { type HostTurn, isRawRun } from "./HostTurn.ts"

export interface Assembled {
  readonly messages: ReadonlyArray<AgentMessage>
  readonly instructions: string | undefined
  /** The SDK session is rebuilt whenever this changes. */
  readonly epoch: string
}

/**
 * Lets a configured context engine choose what the model knows. The host itself tells the engine of a finished turn.
 */
export const assembleContext = (
  turn: HostTurn,
  history: Array<AgentMessage>,
  toolNames: ReadonlySet<string>,
): Effect.Effect<Assembled | undefined> => {
  const { params, host } = turn
  const { contextEngine, sessionId, sessionKey, sessionTarget, sessionFile, agentId, config, prompt } = params
  const { startEngine, assemble } = context
  if (!isConfiguredEngine(contextEngine) || isRawRun(turn) || !startEngine || !assemble)
    return Effect.succeed(undefined)

  return host
    .call(async () => {
      const transcriptReadFence = params.userTurnTranscriptRecorder?.getAdmissionReceipt()
      const common = defined({
        contextEngine,
        sessionId,
        sessionKey,
        transcriptReadFence,
        harnessId: "copilot",
        providerId: params.provider,
        modelId: params.modelId,
      })
      await startEngine({
        ...common,
        ...defined({ sessionTarget, sessionFile, config }),
        hadSessionFile: history.length > 0,
        warn: (message) => log.warn(message),
      })
      const assembled = await assemble({
        ...common,
        ...defined({
          agentId,
          prompt,
          tokenBudget: params.contextTokenBudget,
          citationsMode: config?.memory?.citations,
        }),
        messages: history,
        availableTools: new Set(toolNames),
        sandboxed: params.sandbox?.enabled === true,
      })
      if (!assembled) return undefined
      const { mode, epoch, fingerprint } = assembled.contextProjection ?? {}
      return {
        messages: assembled.messages,
        instructions: assembled.systemPromptAddition,
        epoch: mode === "thread_bootstrap" ? `${contextEngine.info.id} ${epoch} ${fingerprint}` : params.runId,
      }
    })
    .pipe(
      Effect.catch((error) =>
        Effect.as(
          Effect.logWarning(`The context engine failed, so the transcript serves: ${error.message}`),
          undefined,
        ),
      ),
    )
}

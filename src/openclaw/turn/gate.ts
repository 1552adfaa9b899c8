import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { credentialFingerprint, isCurrent, runtimeArtifact } from "../account/attestation.ts"
import { defined } from "../host/defined.ts"
import { hookContextOf } from "../host/hooks.ts"
import { Refused } from "../host/Host.ts"
import { gaps, hooks } from "../host/openclaw.ts"
import type { AgentMessage } from "../host/types.ts"
import { Warnings } from "../meter/Warnings.ts"
import type { HostTurn } from "./HostTurn.ts"

// These checks come before a turn reaches the model.

/** A host that lacks only features runs the turn. Its owner hears what they are once the turn is over. */
export const reportGaps = (turn: HostTurn) =>
  gaps.length > 0
    ? Effect.addFinalizer(() => Effect.flatMap(Warnings, (warnings) => warnings.ofGaps(turn, gaps)))
    : Effect.void

/** For OpenClaw's set-up and its own assistant: says what runs the turn, and refuses if that has changed. */
export const attest = Effect.fnUntraced(function* ({ params, host, record }: HostTurn) {
  const { captureRuntimeArtifact, expectedRuntimeArtifact: expected, authProfileId, authProfileStore } = params
  if (expected && !(yield* host.call(() => isCurrent(expected))))
    return yield* new Refused({ message: "The Copilot runtime has changed since OpenClaw tested it. Start again." })
  if (!captureRuntimeArtifact) return
  const { agentDir, config } = params
  const profile = authProfileId && agentDir && defined({ authProfileId, authProfileStore, agentDir, config })
  const credential = profile ? yield* host.call(() => credentialFingerprint(profile)) : undefined
  record({ _tag: "Attested", artifact: yield* host.call(runtimeArtifact), credential })
})

export class Blocked extends Schema.TaggedError<Blocked>()("Blocked", { message: Schema.String }) {}

/** Asks other plugins' `before_agent_run` hooks. One that fails blocks the turn too. */
export const passGate = Effect.fnUntraced(function* (
  { params, host }: HostTurn,
  history: Array<AgentMessage>,
  prompt: string,
  systemPrompt: string,
) {
  const runner = host.enter(hooks.runner)
  if (!runner?.hasHooks("before_agent_run")) return
  const { config: _, ...context } = hookContextOf(params)
  const { channelId, accountId, senderId } = context
  const event = defined({ prompt, systemPrompt, channelId, accountId, senderId, senderIsOwner: params.senderIsOwner })

  const verdict = yield* host
    .call(() => runner.runBeforeAgentRun({ ...event, messages: structuredClone(history) }, context))
    .pipe(
      Effect.orElseSucceed(
        () => ({ pluginId: "before_agent_run", decision: { outcome: "block", message: undefined } }) as const,
      ),
    )
  if (verdict?.decision.outcome !== "block") return

  const message = `Your message could not be sent: ${verdict.decision.message ?? "it was refused"} (blocked by ${verdict.pluginId})`
  // The notice is stored in place of the prompt, which a later turn would otherwise carry in.
  yield* host.tell(() =>
    params.userTurnTranscriptRecorder?.persistBlocked({ role: "user", content: message, timestamp: Date.now() }),
  )
  yield* new Blocked({ message })
})

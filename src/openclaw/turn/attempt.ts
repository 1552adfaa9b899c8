import * as Effect from "effect/Effect"
import type * as Exit from "effect/Exit"
import { leaseRuntime } from "../../attempt/account.ts"
import { creditsOf } from "../../domain/turn/Charge.ts"
import type { Copilot } from "../../layers/graph.ts"
import { attempt } from "../../program.ts"
import { Transcript } from "../../services/Transcript.ts"
import { modelInputOf } from "../account/account.ts"
import type { ChatPrefixes } from "../cache/ChatPrefixes.ts"
import { occasionOf } from "../cache/occasion.ts"
import { chatIdOf, openSharing } from "../cache/share.ts"
import type { PluginConfig } from "../config.ts"
import { refusalFor } from "../host/capabilities.ts"
import { refusal } from "../host/failures.ts"
import type { Host } from "../host/Host.ts"
import type { AgentHarnessAttemptResult } from "../host/types.ts"
import { setupOf } from "../meter/LedgerLine.ts"
import type { Warnings } from "../meter/Warnings.ts"
import { effortOf } from "../models/effort.ts"
import { overTransport } from "../models/transport.ts"
import { openTools } from "../tools/surface.ts"
import { type IncognitoBindings, inMemoryIfIncognito } from "../transcript/incognito.ts"
import { rowsOf } from "../transcript/messages.ts"
import { withIds } from "../transcript/transcript.ts"
import { compactionOf } from "./compaction.ts"
import { conclude } from "./conclude.ts"
import { assembleContext } from "./contextEngine.ts"
import { openControls } from "./controls.ts"
import { noteIfOnlyAccount, openMeter } from "./cost.ts"
import { chargesIn } from "./Fact.ts"
import { attest, passGate, reportGaps } from "./gate.ts"
import { type CopilotAttemptParams, type HostTurn, isRawRun, openTurn, storedPromptOf } from "./HostTurn.ts"
import { loadImages } from "./images.ts"
import { flushAndCompactIfDue } from "./memoryFlush.ts"
import { makePresenter } from "./presenter.ts"
import { announcePrompt, buildPrompt, loadHistory } from "./prompt.ts"
import { addToCopy, transcriptOf, turnTranscript } from "./turnTranscript.ts"

/** Turns the host's parameters into the core's input and services, and runs the core's attempt. */
const hostAttempt = Effect.fnUntraced(function* (turn: HostTurn) {
  const { params, model, host, plugin } = turn
  yield* reportGaps(turn)
  yield* attest(turn)

  const onStart = yield* openControls(turn)
  const account = yield* modelInputOf(model, params, host, plugin)
  const metered = yield* openMeter(turn, account)
  // A cold runtime starts while the tools and the prompt are built. The attempt reports it if that fails. The lease is
  // released at once, or the attempt could queue behind a turn that is waiting for this very lease.
  yield* Effect.forkScoped(Effect.ignore(Effect.scoped(leaseRuntime(account))))

  const onEvent = yield* makePresenter(turn)
  const surface = yield* openTools(turn)
  const history = yield* loadHistory(turn)
  const assembled = yield* assembleContext(turn, history, surface.offer().names)
  const sharing = yield* openSharing(turn, account, surface)
  const made = yield* buildPrompt(turn, history, { surface, sharing }, assembled?.instructions)
  const { offer, built, ...prompt } = made
  const { images, note } = yield* loadImages(turn, params)
  yield* passGate(turn, history, built, prompt.instructions)
  yield* announcePrompt(turn, history, made, images.length)

  // A run on a copy of the session, such as a memory flush, must change nothing but that copy.
  const copy = params.sessionManager?.buildSessionContext().messages
  const standsAlone = copy !== undefined || isRawRun(turn)
  const flushed =
    copy && params.trigger === "memory" ? withIds(copy, params.sessionManager?.getEntries() ?? []) : undefined

  const reasoningEffort = params.reasoningEffort ?? plugin.reasoningEffort ?? effortOf(params.thinkLevel, model)
  const start = { ...prompt, reasoningEffort, names: [...offer.names] }
  turn.record({ _tag: "SetUp", setup: setupOf(start) })
  const makeRoom = standsAlone || assembled ? Effect.void : flushAndCompactIfDue(turn, metered, start)
  const answer = attempt({
    ...metered(),
    spent: {
      steps: 0,
      credits: creditsOf(chargesIn(turn.facts).flatMap(({ charge, isOverhead }) => (isOverhead ? [] : charge))),
    },
    ...prompt,
    context: [prompt.context, note].filter(Boolean).join("\n\n"),
    promptAt: storedPromptOf(turn)?.timestamp,
    ...occasionOf(turn),
    ...compactionOf(turn),
    conversation: standsAlone ? undefined : params.sessionId,
    ...(flushed ? { beside: chatIdOf(turn) } : { earlier: copy && rowsOf(copy) }),
    onRows: (rows) => host.tell(() => addToCopy(turn, rows)),
    turnId: params.runId,
    // The host knows when silence is an answer, and otherwise asks the model again.
    mayBeEmpty: true,
    goesOnIfBegun: turn.isRerun,
    historyEpoch: assembled?.epoch,
    images: images.length > 0 ? images : undefined,
    workingDirectory: turn.cwd,
    reasoningEffort,
    enableSessionTelemetry: params.enableSessionTelemetry ?? plugin.enableSessionTelemetry,
    hooksConfig: params.hooksConfig,
    permissionPolicy: params.permissionPolicy,
    onStart,
    onEvent,
    // All that the model has said before a call goes to the chat ahead of what the tool sends.
    toolsWaitForEvents: true,
  })
  return yield* Effect.andThen(makeRoom, answer).pipe(
    Effect.tapError(noteIfOnlyAccount(turn, account)),
    Effect.provideService(
      Transcript,
      flushed ? transcriptOf(turn, flushed) : turnTranscript(turn, assembled?.messages),
    ),
    overTransport(model, account.endpoint, params, host),
    inMemoryIfIncognito(params.sessionKey),
  )
}, Effect.scoped)

type Run = <A, E>(
  effect: Effect.Effect<A, E, ChatPrefixes | Copilot | IncognitoBindings | Warnings>,
  signal: AbortSignal,
) => Promise<Exit.Exit<A, unknown>>

export const runAttempt = async (
  params: CopilotAttemptParams,
  host: Host,
  plugin: PluginConfig,
  run: Run,
): Promise<AgentHarnessAttemptResult> => {
  const lacking = refusalFor("all")
  // This comes before the turn, because even ending one takes some of what the host may lack.
  if (lacking) throw refusal(lacking.message)
  const turn = openTurn(params, host, plugin)
  return conclude(turn, await run(hostAttempt(turn), turn.signal))
}

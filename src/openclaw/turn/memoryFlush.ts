import * as Effect from "effect/Effect"
import { leaseRuntime } from "../../attempt/account.ts"
import { compact } from "../../attempt/compact.ts"
import { modelOf } from "../../attempt/setup.ts"
import { defaultPromptLimit, promptLimitOf } from "../../domain/account/Model.ts"
import type { AttemptInput, ModelInput } from "../../domain/turn/Attempt.ts"
import { attempt } from "../../program.ts"
import { Catalog } from "../../services/Catalog.ts"
import { Transcript } from "../../services/Transcript.ts"
import { occasionOf } from "../cache/occasion.ts"
import { nobodyAnswers, type Prefix, shownTools } from "../cache/Prefix.ts"
import { defined } from "../host/defined.ts"
import { context, sessions } from "../host/openclaw.ts"
import { openTools } from "../tools/surface.ts"
import { bindingOf } from "../transcript/earlier.ts"
import { asRuntimeContext } from "../transcript/markers.ts"
import { readMessages, targetOf } from "../transcript/transcript.ts"
import { compactionOf } from "./compaction.ts"
import type { Metered } from "./cost.ts"
import { has } from "./Fact.ts"
import { type HostTurn, promptEntryOf } from "./HostTurn.ts"
import { endsTainted } from "./taint.ts"
import { transcriptOf } from "./turnTranscript.ts"

/*
 * Before a chat is compacted, the host has the model write down what is worth keeping. It goes by its own list of
 * windows, which never asks a harness and gives `claude-sonnet-4.6` a million tokens. So where the real limit comes
 * first, the turn does what the host would have done: the memory plugin's flush, and then the compaction.
 */

const limitOf = Effect.fnUntraced(function* ({ params }: HostTurn, account: ModelInput) {
  if (account.endpoint) return account.endpoint.maxPromptTokens ?? defaultPromptLimit
  const { identity, runtime } = yield* leaseRuntime(account)
  const model = yield* (yield* Catalog).find(runtime, identity, modelOf(account))
  return promptLimitOf(model, account.contextTier, model.choices && (yield* bindingOf(params, account)).chosen)
}, Effect.scoped)

/** Whether the host would allow a memory flush before this turn. */
const mayFlush = ({ params: { trigger, sessionKey, sandbox, disableTools }, facts }: HostTurn) =>
  trigger === "user" &&
  !has(facts, "EarlierAttemptWrote") &&
  !disableTools &&
  !sessions.isIncognito(sessionKey) &&
  (!sandbox?.enabled || sandbox.workspaceAccess === "rw")

const planIfDue = Effect.fnUntraced(function* (turn: HostTurn, account: ModelInput) {
  const { params, host } = turn
  const entry = mayFlush(turn) ? yield* host.call(async () => sessions.entry(targetOf(params))) : undefined
  if (!entry?.totalTokens || entry.totalTokensFresh === false) return undefined
  const limit = yield* limitOf(turn, account)
  const { backgroundCompactionThreshold: share = 1 } = compactionOf(turn).infiniteSessionConfig ?? {}
  const plan = yield* host.call(() =>
    context
      .memoryPlugin?.()
      ?.capability.flushPlanResolver?.(defined({ cfg: params.config, contextWindowTokens: limit })),
  )
  if (!plan) return undefined
  const used = entry.totalTokens + (entry.outputTokens ?? 0) + params.prompt.length / 4
  const due = used >= Math.min(limit - plan.reserveTokensFloor, limit * share - plan.softThresholdTokens)
  return due
    ? {
        ...plan,
        flushed:
          entry.memoryFlush?.kind === "succeeded" && entry.memoryFlush.compactionCount === (entry.compactionCount ?? 0),
      }
    : undefined
})

type Plan = NonNullable<Effect.Success<ReturnType<typeof planIfDue>>>

/** What the turn's own requests start with. */
type Start = Pick<AttemptInput, "instructions" | "onQuestion" | "reasoningEffort"> & Pick<Prefix, "tools" | "names">

/** With the trigger `memory`, the host's tools can only read, and append to the plan's file. */
const flush = Effect.fnUntraced(function* (turn: HostTurn, account: ModelInput, start: Start, plan: Plan) {
  const { params, host } = turn
  const prompt = promptEntryOf(turn)
  const before = (yield* host.call(() => readMessages(targetOf(params)))).filter(({ id }) => id !== prompt)
  const lastTurnWasTainted = endsTainted(before.map(({ message }) => message))
  const isTurnTainted = () => params.senderIsOwner !== true || lastTurnWasTainted || params.isTurnTainted?.() === true
  const flushing: HostTurn = {
    ...turn,
    params: {
      ...params,
      trigger: "memory",
      memoryFlushWritePath: plan.relativePath,
      silentExpected: true,
      isTurnTainted,
    },
    hidesToolCalls: true,
    facts: [],
    record: () => undefined,
  }
  const surface = yield* openTools(flushing)
  const { tools, note } = shownTools(start, surface.offer()) ?? { ...surface.offer(), note: "" }
  yield* attempt({
    ...account,
    ...occasionOf(flushing),
    instructions: start.instructions,
    reasoningEffort: start.reasoningEffort,
    tools,
    onQuestion: start.onQuestion && nobodyAnswers,
    beside: params.sessionId,
    prompt: plan.prompt,
    context: asRuntimeContext([plan.systemPrompt, note].filter(Boolean).join("\n\n")),
    workingDirectory: turn.cwd,
  }).pipe(Effect.provideService(Transcript, transcriptOf(turn, before)))
}, Effect.scoped)

const logged = (what: string) =>
  Effect.catch((error: { readonly _tag: string }) => Effect.logWarning(`${what} failed (${error._tag}).`))

/** Flushes memory and compacts when the context is nearly full. A failure is logged, and the turn goes on. */
export const flushAndCompactIfDue = Effect.fnUntraced(function* (turn: HostTurn, metered: Metered, start: Start) {
  const account = metered("memory")
  // The turn itself reports a model or an account that cannot be used.
  const plan = yield* Effect.orElseSucceed(planIfDue(turn, account), () => undefined)
  if (!plan) return
  if (!plan.flushed) yield* flush(turn, account, start, plan).pipe(logged("The memory flush"))
  const { onCompaction } = compactionOf(turn)
  yield* compact({ ...account, conversation: turn.params.sessionId, unlessJustCompacted: true, onCompaction }).pipe(
    logged("The compaction"),
  )
})

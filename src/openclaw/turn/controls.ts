import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as FiberSet from "effect/FiberSet"
import { randomUUID } from "node:crypto"
import type { Steer } from "../../domain/turn/Attempt.ts"
import { defined } from "../host/defined.ts"
import { runs } from "../host/openclaw.ts"
import type { RunHandle as Handle } from "../host/types.ts"
import { withoutMarkers } from "../transcript/markers.ts"
import { withSender } from "../transcript/messages.ts"
import { enforceDeadline } from "./deadline.ts"
import { emit } from "./events.ts"
import type { HostTurn } from "./HostTurn.ts"
import { loadImages } from "./images.ts"
import { letNextMessageIn, register } from "./registration.ts"

const announceModel = (turn: HostTurn) => {
  const { provider, id: model } = turn.model
  turn.params.onExecutionPhase?.({ phase: "model_call_started", provider, model })
  return emit(turn, "lifecycle", { phase: "model", provider, model })
}

/** For the scope, lets the host stop the turn, steer it and answer its questions. Gives the attempt's `onStart`. */
export const openControls = Effect.fnUntraced(function* (turn: HostTurn) {
  const { params, host, signal } = turn
  const { sessionKey, replyOperation, permissionChange } = params
  const over = Promise.withResolvers<void>()
  yield* Effect.addFinalizer(() => Effect.sync(over.resolve))
  const started = yield* Deferred.make<void>()
  const run = yield* FiberSet.makeRuntimePromise()
  let steer: Steer | undefined
  let open = true
  let waitsUntil = 0

  const claimAnswer: NonNullable<Handle["claimPendingUserInputAnswer"]> = async (text, options) =>
    options?.isInboundUserMessage === true &&
    !options.images?.length &&
    (await runs.claimAnswer?.(defined({ sessionKey, text, sourceRecorder: options.userTurnTranscriptRecorder }))) ===
      true

  const queueMessage: Handle["queueMessage"] = async (text, options) => {
    if (await claimAnswer(text, options)) return options?.onQueueAccepted?.(true)
    const steerId = randomUUID()
    turn.steered.set(steerId, options?.userTurnTranscriptRecorder)
    const sent = Effect.gen(function* () {
      const { images, note } = yield* loadImages(turn, options ?? {})
      yield* Deferred.await(started)
      const stored = options?.userTurnTranscriptRecorder?.message
      const said = [withSender(withoutMarkers(text), stored), note].filter(Boolean).join("\n\n")
      const message = { text: said, steerId, at: stored?.timestamp }
      return steer ? yield* steer({ ...message, images: images.length > 0 ? images : undefined }) : false
    })
    const delivered = open && (await run(sent).catch(() => false))
    options?.onQueueAccepted?.(delivered)
    // The host then gives the message a turn of its own.
    if (!delivered) throw new Error("The turn ended before the message reached it.")
  }

  const abort: NonNullable<Handle["cancel"]> = (reason) => {
    host.enter(() => (open ? params.onAttemptAbort?.() : params.onDeferredLifecycleAbort?.(reason)))
    turn.abort()
    if (open && reason === "user_abort") letNextMessageIn(turn, over.promise)
  }
  // Tools carry the permissions that they were built with. So this attempt ends, and the host starts the next.
  const applyPermissionMode: Handle["applyPermissionMode"] = async (mode, revokeApprovals) => {
    if (!permissionChange) return false
    if (open && !signal.aborted && mode === (params.permissionMode ?? null)) return true
    const applied = permissionChange.request(mode)
    if (!open) {
      // The host is between two attempts. No tool runs before the next, which may be a long wait away.
      permissionChange.recordApplied(mode)
      return true
    }
    turn.record({ _tag: "PermissionsChanged" })
    turn.abort()
    revokeApprovals()
    return applied
  }
  const handle = {
    kind: "embedded",
    ...defined({
      runId: params.runId,
      startedAtMs: params.startedAtMs,
      toolAuthorityFingerprint: params.toolAuthorityFingerprint,
      sourceReplyDeliveryMode: params.sourceReplyDeliveryMode,
      terminalReplyExpectation: params.terminalReplyExpectation,
      taskSuggestionDeliveryMode: params.taskSuggestionDeliveryMode,
      permissionChangeOwner: permissionChange?.owner,
      // A person does not wait for a heartbeat, whatever this host calls a turn that no message has started.
      preemptByVisibleTurn:
        replyOperation?.turnKind && !["visible", "queued_followup"].includes(replyOperation.turnKind)
          ? () => replyOperation.supersede()
          : undefined,
    }),
    applyPermissionMode,
    queueMessage,
    // The host's `messageInjectionV2` needs a check just as the message is sent, and the SDK has no hook for that.
    messageInjection: { isAvailable: () => open && !signal.aborted, queueMessage },
    claimPendingUserInputAnswer: claimAnswer,
    cancelPendingUserInput: async (resolvedBy) =>
      (await runs.cancelQuestion?.(defined({ sessionKey, resolvedBy }))) === true,
    supportsQueueMessageImages: true,
    supportsTranscriptCommitWait: true,
    isStreaming: () => open,
    isStopped: () => !open,
    isAborted: () => signal.aborted,
    isCompacting: () => false,
    // The stall watchdog is ours, so the host need not take a long turn for a stuck one.
    ownsLiveness: () => open || Date.now() < waitsUntil,
    abort,
    cancel: abort,
  } satisfies Handle

  yield* register(turn, handle, (untilMs) => void (waitsUntil = untilMs))
  yield* Effect.addFinalizer(() => Effect.sync(() => (open = false)))
  // False if the permissions have changed again since the host prepared this attempt.
  if (permissionChange?.applied() === false) {
    turn.record({ _tag: "PermissionsChanged" })
    return yield* Effect.interrupt
  }
  yield* Effect.forkScoped(enforceDeadline(turn))

  return (given: Steer) =>
    Effect.suspend(() => {
      steer = given
      return Deferred.succeed(started, undefined)
    }).pipe(Effect.andThen(host.tell(() => announceModel(turn))))
})

import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as Scope from "effect/Scope"
import { randomUUID } from "node:crypto"
import { sessionToken } from "../../domain/account/Identity.ts"
import { isRemembered, rejection } from "../../domain/agent/Permission.ts"
import { digest } from "../../domain/digest.ts"
import { classify } from "../../domain/failure/classify.ts"
import type { EndpointRefusal, ModelCallFailed } from "../../domain/failure/Failure.ts"
import type { Binding } from "../../domain/history/Binding.ts"
import { imagesOf, type Message } from "../../domain/history/Message.ts"
import { withoutHugeImages } from "../../domain/runtime/oversized.ts"
import { holdsAll, seedEvents } from "../../domain/runtime/seed.ts"
import { noAnswer } from "../../domain/turn/Question.ts"
import { forSession } from "../../domain/wire/request.ts"
import { ByokProxy } from "../../services/ByokProxy.ts"
import {
  type Outgoing,
  type Runtime,
  type RuntimeLost,
  SdkRefused,
  type SdkSession,
  type SessionSpec,
} from "../../services/CopilotSdk.ts"
import type { EndpointClient } from "../../services/EndpointClient.ts"
import { logCrash } from "../../services/log.ts"
import {
  type Holder,
  type Meter,
  type SessionRequest,
  SessionUnavailable,
  type TurnRequest,
} from "../../services/Sessions.ts"
import type { Settings } from "../../services/Settings.ts"
import { bounded } from "../../waits/bounded.ts"
import { unlessStalled } from "../../waits/timeLimit.ts"
import { makeEventReader } from "./eventReader.ts"
import { type Gauge, makeGauge } from "./gauge.ts"
import { makeLargeImages } from "./largeImages.ts"
import { makeSenders, type Sending } from "./sender.ts"
import { watchedHooks } from "./watchedHooks.ts"

export type OpenRequest = Omit<SessionRequest, "history"> & Partial<Pick<TurnRequest, "hooks">>

/** An SDK session that this process has open. It may outlive a turn, and keeps nothing of one that has left. */
export interface LiveSession {
  readonly id: string
  readonly runtime: Runtime
  /** The history that it was to be opened on, if it could not take that. */
  readonly missed: ReadonlyArray<Message>
  /** Its last message is one that a model answers. */
  readonly awaitsReply: boolean
  readonly gauge: Gauge
  readonly lastRefusal: () => EndpointRefusal | undefined
  /** A new message as the runtime is to be given it. */
  readonly fit: <A extends Pick<Outgoing, "images">>(message: A) => Effect.Effect<A, RuntimeLost>
  /** How many of its images the model does not take. */
  readonly imagesRefused: () => number
  readonly refusedImages: () => Binding["refusedImages"]
  sdk: SdkSession
  /** Whom it reports to. */
  holder: Partial<Holder> | undefined
  /** What counts its model calls. A stopped turn's stays until the session has closed. */
  meter: Meter | undefined
  /** The images of a quoted history, those that are too large, and those kept from an endpoint that may not see any. */
  imagesWithheld: number
  /** Of the images that it has. */
  imageWeight: number
  /** The runtime remembers an approval, which must not outlast the turn whose policy gave it. */
  hasApprovals: boolean
  /** The commands that still ran when it was closed. */
  stopped: ReadonlyArray<string>
  /** Lets it call the model, for the scope. */
  readonly connect: (
    request: SessionRequest,
    sending: Sending,
  ) => Effect.Effect<void, never, EndpointClient | Scope.Scope>
  /** A digest of its config. */
  readonly configured: () => string
  /** Gives it the request's config, unless it has that already. */
  readonly configure: (
    request: OpenRequest,
  ) => Effect.Effect<void, SdkRefused | RuntimeLost | ModelCallFailed, Settings>
}

/** GitHub is asked about the token when a session opens, so a refusal may be the account's and not the session's. */
const explain = ({ message, report }: SdkRefused): Effect.Effect<never, ModelCallFailed | SessionUnavailable> => {
  const failure = classify(report ?? { message })
  return report || failure.reason === "auth" ? failure : new SessionUnavailable({ reason: "refused", detail: message })
}

/** A new token or key leaves this as it is, so that the model still gets its own reasoning back. */
const originOf = ({ setup, endpoint, identity }: OpenRequest) =>
  digest(setup.model, endpoint ? [endpoint.api, endpoint.baseUrl] : identity.githubHost)

/** Not `Effect.addFinalizer`, which would keep the turn's services and spans for as long as the session lives. */
const closedWithScope = <A, E>(opening: Effect.Effect<A, E>, close: Effect.Effect<unknown>) =>
  Effect.uninterruptibleMask((restore) =>
    Effect.tap(restore(opening), () => Effect.flatMap(Effect.scope, (scope) => Scope.addFinalizer(scope, close))),
  )

/**
 * Now and then the runtime never answers a disconnect that overtakes an abort, so the abort is waited for. While a hook
 * runs it is not, since the runtime answers it only when the hook has returned.
 * A slow close goes on in the background: the runtime has other turns, and only its pings tell whether it is frozen.
 */
const closeSession = (
  runtime: Runtime,
  sdk: SdkSession,
  isInHook: boolean,
  onStopped: (names: ReadonlyArray<string>) => unknown,
) => {
  const whileAlive = <A, E>(step: Effect.Effect<A, E>) =>
    Effect.suspend(() => (runtime.isAlive() ? Effect.raceFirst(step, runtime.lost) : Effect.void))
  const abort = Effect.flatMap(Effect.forkDetach(Effect.ignore(sdk.abort), { startImmediately: true }), (aborting) =>
    isInHook ? Effect.void : Effect.timeoutOption(Fiber.await(aborting), "2 seconds"),
  )
  return whileAlive(abort).pipe(
    Effect.andThen(Effect.map(sdk.stopCommands, onStopped)),
    Effect.andThen(whileAlive(sdk.disconnect)),
    Effect.forkDetach,
    Effect.flatMap((closing) => bounded(Fiber.await(closing))),
  )
}

const open = Effect.fnUntraced(function* (first: OpenRequest, given: ReadonlyArray<Message>, seed: boolean) {
  // No callback below may name `first`, or the session would keep that turn's whole history.
  const { lease, endpoint } = first
  const { vision } = first.setup
  const { runtime } = lease
  const id = randomUUID()
  const model = originOf(first)
  const missed = seed ? [] : given
  const gauge = makeGauge(first.setup, given)
  const unsure = vision === undefined
  const shown = given.filter(({ origin }) => seed && (!unsure || origin?.model === model)).map(withoutHugeImages)
  const large = makeLargeImages(model, first)
  const fitted = yield* Effect.forEach(seed ? given : [], (message) =>
    "images" in message && (vision ?? message.origin?.model === model)
      ? large.fit(withoutHugeImages(message), false)
      : Effect.succeed(message),
  )
  const history = seedEvents(fitted, { model, vision })
  /** The runtime calls back while the session is still opening. */
  let opened: LiveSession | undefined
  const holder = () => opened?.holder
  const runningHooks = new Set<Promise<unknown>>()

  const events = makeEventReader({
    model,
    token: sessionToken(first.identity),
    gauge,
    // A prompt with a quoted history ahead of it is not worth remembering.
    remembers: missed.length === 0,
    holder,
    meter: (call) => opened?.meter?.({ ...call, cacheMinutes: wire.cacheMinutes() }),
  })

  const route = endpoint && (yield* (yield* ByokProxy).open(endpoint))
  const wire = yield* makeSenders({
    sdk: () => live.sdk,
    onBytes: () => holder()?.keptAlive?.(),
    isWaiting: () => holder()?.isWaiting?.() ?? false,
  })
  const specOf = ({ setup, identity, hooks }: OpenRequest): SessionSpec => ({
    ...setup,
    id,
    hooks:
      hooks &&
      watchedHooks(hooks, setup.tools, runningHooks, (name, error) =>
        holder()?.log?.(logCrash(name)(Cause.die(error))),
      ),
    token: sessionToken(identity),
    provider: route?.provider,
    onEvent: events.take,
    callTool: async (call) => {
      events.flush()
      return holder()?.callTool?.(call) ?? { text: "No turn is running.", isError: true }
    },
    ask: async (question) => {
      events.flush()
      return holder()?.ask?.(question) ?? noAnswer
    },
    permit: async (request) => {
      events.flush()
      const answer = (await holder()?.permit?.(request)) ?? rejection
      if (opened && isRemembered(answer)) opened.hasApprovals = true
      return answer
    },
    beforeCall: async (...given) => {
      events.flush()
      const decide = holder()?.beforeCall
      return decide ? decide(...given) : "No turn is running."
    },
  })

  const close = Effect.suspend(() => {
    if (opened) opened.holder = undefined
    const onStopped = (names: ReadonlyArray<string>) => opened && (opened.stopped = names)
    return closeSession(runtime, opened?.sdk ?? sdk, runningHooks.size > 0, onStopped)
  })
  const sdk: SdkSession = yield* closedWithScope(runtime.create({ ...specOf(first), history }), close)
  let config = { setup: digest(first.setup), hooks: first.hooks }
  // The events' format is the runtime's own, and it skips what it does not understand.
  if (history.length > 0 && !holdsAll(history, yield* sdk.events)) {
    return yield* new SdkRefused({ message: "The session lacks messages that it was opened on." })
  }

  const live: LiveSession = {
    id,
    runtime,
    missed,
    awaitsReply: seed && /^(user|tool)$/.test(given.at(-1)?.role ?? ""),
    gauge,
    lastRefusal: wire.lastRefusal,
    fit: (message) => large.fit(message, true),
    imagesRefused: () => wire.imagesLeftOut().length,
    refusedImages: () => large.refused(wire.imagesLeftOut()),
    sdk,
    holder: undefined,
    meter: undefined,
    imagesWithheld: given.flatMap(imagesOf).length - shown.flatMap(imagesOf).length,
    imageWeight: 0,
    hasApprovals: false,
    stopped: [],
    connect: ({ endpoint: current, setup }, sending) => {
      const sender = wire.senderFor(setup, sending)
      const connect =
        route && current
          ? route.hold(forSession(current, { reasons: setup.reasoningEffort !== undefined }), sender)
          : runtime.connect(id, sender)
      return Effect.andThen(
        Effect.addFinalizer(() => Effect.sync(wire.dropLastCall)),
        connect,
      )
    },
    configured: () => config.setup,
    configure: Effect.fnUntraced(function* (request) {
      const wanted = { setup: digest(request.setup), hooks: request.hooks }
      if (wanted.setup === config.setup && wanted.hooks === config.hooks) return
      // The old handle is dropped, not disconnected: that would close the session for the new one too.
      live.sdk = yield* unlessStalled(runtime.resume(specOf(request)))
      config = wanted
      gauge.configure(request.setup)
    }),
  }
  return (opened = live)
})

/** Opens a session for the scope: on `history` where the runtime can do that, and else an empty one. */
export const openSession = Effect.fnUntraced(
  function* (request: OpenRequest, history: ReadonlyArray<Message>) {
    if (history.length === 0) return yield* open(request, history, true)
    const trial = yield* Scope.fork(yield* Effect.scope)
    const seeded = yield* Scope.provide(open(request, history, true), trial).pipe(
      Effect.catchTag("SdkRefused", () => Effect.succeed(undefined)),
    )
    return seeded ?? (yield* Effect.andThen(Scope.close(trial, Exit.void), open(request, history, false)))
  },
  Effect.catchTag("SdkRefused", explain),
  unlessStalled,
)

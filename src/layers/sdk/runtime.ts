import type {
  CopilotClient,
  CopilotSession,
  SessionConfigBase,
  SessionEvent,
  SessionFsProvider,
} from "@github/copilot-sdk"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Redacted from "effect/Redacted"
import { randomUUID } from "node:crypto"
import { findModel } from "../../domain/account/Model.ts"
import { hasServers, mayOutliveTurn, offers } from "../../domain/agent/Agent.ts"
import { messageOf } from "../../domain/failure/messageOf.ts"
import { withoutToken } from "../../domain/failure/scrub.ts"
import { waitingEvent } from "../../domain/runtime/events.ts"
import { type Runtime, RuntimeLost, type RuntimeSpec, SdkRefused, type SessionSpec } from "../../services/CopilotSdk.ts"
import { deleteSessionFolder, sessionFolder } from "../files/sessionFolders.ts"
import type { GitHubWire } from "../wire/github.ts"
import type { GitHubFetch } from "../wire/githubNetwork.ts"
import { noteSessionIds, whenWaiting } from "./agent/background.ts"
import { agentHooks } from "./agent/hooks.ts"
import { withNamesApart } from "./agent/mcpNames.ts"
import { restartDeadServers } from "./agent/mcpRestart.ts"
import { listedModels, usableModels } from "./models.ts"
import { makeQuotaReader } from "./quota.ts"
import { makeRepeatDetector } from "./repeats.ts"
import { scaledBy, scalingConfig } from "./scaling.ts"
import { handleOf } from "./session.ts"
import { bareConfig, sessionConfig } from "./sessionConfig.ts"
import { sessionFiles, withRealFiles } from "./sessionFiles.ts"

const asAccount = (token: Redacted.Redacted | undefined) => (token ? { gitHubToken: Redacted.value(token) } : {})

/** That is twenty seconds. Pings are counted and not timed, so a pause of our own process is not held against the runtime. */
const frozenAfterPings = 80

/** A started client as a `Runtime`. It keeps its sessions' files in our memory. */
export const watch = Effect.fnUntraced(function* (
  client: CopilotClient,
  { home, environment }: RuntimeSpec,
  wire: GitHubWire,
  fetch: GitHubFetch,
) {
  const lost = yield* Deferred.make<void>()
  let [alive, retired] = [true, false]

  // A write that meets a runtime's death is an unhandled rejection inside the SDK, which would end our process.
  // The SDK's own switch against that is private, and it turns it on only while stopping.
  Object.assign(Reflect.get(client, "messageWriter") ?? {}, { suppressWriteErrors: true })

  const declareLost = () => {
    alive = false
    Deferred.doneUnsafe(lost, Exit.void)
  }
  yield* Effect.addFinalizer(() => Effect.sync(declareLost))

  // Only `forceStop` settles the calls that were in flight when the runtime died.
  const kill = () => {
    declareLost()
    return client.forceStop()
  }
  /** Pings since the runtime last said anything. A busy one answers late, because a ping waits behind its events. */
  let unanswered = 0
  const heard = () => void (unanswered = 0)
  const probe = () => client.ping().then(heard, kill)

  // The SDK says nothing when its runtime dies, but any later call rejects at once.
  // A ping in flight at that moment never settles, so none is waited for.
  yield* Effect.sync(() => void (alive && (++unanswered > frozenAfterPings ? kill() : probe()))).pipe(
    Effect.delay("250 millis"),
    Effect.repeat({ while: () => alive }),
    Effect.forkScoped,
  )

  const call = <A>(request: (signal: AbortSignal) => Promise<A>, token?: Redacted.Redacted) =>
    Effect.tryPromise({ try: request, catch: (error) => withoutToken(token, messageOf(error)) }).pipe(
      Effect.tapError(() => (alive ? Effect.promise(probe) : Effect.void)),
      Effect.catch((message): Effect.Effect<never, SdkRefused | RuntimeLost> => {
        if (!alive) return new RuntimeLost({ replaySafe: true })
        const url = URL.parse(/error sending request for url \((\S+)\)/.exec(message)?.[1] ?? "")
        const cause = url ? wire.whyUnreachable(url) : Effect.succeed(undefined)
        return Effect.flatMap(cause, (report) => new SdkRefused({ message, report }))
      }),
    )

  /** The runtime passes on only a part of GitHub's refusal. */
  const listing = <A>(request: () => Promise<A>, token: Redacted.Redacted | undefined) =>
    Effect.catchTag(call(request, token), "SdkRefused", ({ message, report }) =>
      Effect.fail(new SdkRefused({ message, report: report ?? wire.listing(token)?.refusal })),
    )

  const files = new Map<string, SessionFsProvider>()
  const isRepeat = makeRepeatDetector()

  /** The newest handle of each session that has MCP servers. */
  const withServers = new Map<string, CopilotSession>()

  const configOf = (spec: SessionSpec) => {
    const [provider, config] = [files.get(spec.id), sessionConfig(spec)]
    const afterFailure = async () => {
      const session = withServers.get(spec.id)
      if (session) await restartDeadServers(session)
    }
    const guard = spec.agent && agentHooks(spec, spec.agent, config.hooks, afterFailure)
    const onEvent = (event: SessionEvent) => {
      heard()
      // This type is half of all events, and only a sign of life to us.
      if (event.type !== "assistant.streaming_delta" && isRepeat(event.id)) return
      spec.onEvent(guard?.restore(event) ?? event)
      config.onEvent?.(event)
    }
    return {
      ...config,
      ...(guard && { hooks: guard.hooks }),
      onEvent,
      ...(provider && { createSessionFsProvider: () => provider }),
    }
  }
  const resume = (spec: SessionSpec) => client.resumeSession(spec.id, { ...configOf(spec), continuePendingWork: false })

  const createOn = (own: ReturnType<typeof sessionFiles>) => async (spec: SessionSpec) => {
    const { provider, hasHistory, dropHistory } = own
    files.set(spec.id, spec.agent ? withRealFiles(provider, spec.agent) : provider)
    try {
      return await (hasHistory ? resume(spec) : client.createSession({ ...configOf(spec), sessionId: spec.id }))
    } catch (error) {
      files.delete(spec.id)
      throw error
    } finally {
      dropHistory()
    }
  }

  const disconnect = async (session: CopilotSession) => {
    try {
      await session.disconnect()
      await deleteSessionFolder(home, session.sessionId)
    } finally {
      files.delete(session.sessionId)
      withServers.delete(session.sessionId)
      // The SDK keeps a disconnected session until it is deleted, which it refuses for one in memory. Its list is private.
      const sessions: unknown = Reflect.get(client, "sessions")
      if (sessions instanceof Map) sessions.delete(session.sessionId)
    }
  }

  const discard = (opened: Promise<CopilotSession>) => opened.then(disconnect).catch(() => undefined)

  /** The runtime goes on opening a session that nobody waits for any more, and would keep it for good. */
  const opening = (open: () => Promise<CopilotSession>, token: Redacted.Redacted | undefined) =>
    Effect.suspend(() => {
      // Asked for a session, a stopped client starts a new process, which nobody would watch.
      if (!alive) return new RuntimeLost({ replaySafe: true })
      const opened = open()
      return call(() => opened, token).pipe(Effect.onInterrupt(() => Effect.sync(() => void discard(opened))))
    })

  const withOwnNames = async (session: CopilotSession, spec: SessionSpec) => {
    const { agent, tools, permit } = spec
    if (!agent || !hasServers(agent)) return session
    const apart = await withNamesApart(session, agent.mcpServers, tools).catch(() => undefined)
    if (!apart) return session
    return resume({
      ...spec,
      agent: { ...agent, mcpServers: apart.mcpServers },
      permit: (asked) =>
        permit(
          asked.kind === "mcp" ? { ...asked, serverName: apart.keys.get(asked.serverName) ?? asked.serverName } : asked,
        ),
    })
  }

  const openWith = (open: (spec: SessionSpec) => Promise<CopilotSession>) =>
    Effect.fnUntraced(function* (spec: SessionSpec) {
      const { id, agent, token } = spec
      const folder = sessionFolder(home, id)
      const prepared = async () => {
        const session = await withOwnNames(await open(spec), spec)
        if (agent && offers(agent, "task")) await noteSessionIds(session, folder).catch(() => undefined)
        if (hasServers(agent)) withServers.set(id, session)
        return session
      }
      const session = yield* opening(prepared, token)
      if (mayOutliveTurn(agent)) whenWaiting(session, () => spec.onEvent(waitingEvent))
      return handleOf(session, spec, { call, folder, isAlive: () => alive, disconnect: () => disconnect(session) })
    })

  const withScratchSession = <A, E>(
    given: SessionConfigBase,
    token: Redacted.Redacted | undefined,
    use: (session: CopilotSession) => Effect.Effect<A, E>,
  ) => {
    const sessionId = randomUUID()
    const createSessionFsProvider = () => sessionFiles(sessionId, []).provider
    const config = { ...bareConfig, ...given, ...asAccount(token), createSessionFsProvider, sessionId }
    return Effect.acquireUseRelease(
      Effect.interruptible(opening(() => client.createSession(config), token)),
      use,
      (session) => Effect.sync(() => void discard(Promise.resolve(session))),
    )
  }

  /** Only a session can ask past the runtime's cache, and what it learns stays its own. */
  const currentModels = (token: Redacted.Redacted | undefined) =>
    withScratchSession({}, token, (session) => listing(() => session.rpc.model.list({ skipCache: true }), token)).pipe(
      Effect.map(({ list }) => listedModels(list)),
    )

  const retire = () => void (retired = true)
  // Another plan has other models, and this runtime would go on with its first list.
  const quotas = makeQuotaReader(client, environment, fetch, retire)

  const runtime: Runtime = {
    lost: Deferred.await(lost),
    isAlive: () => alive,
    kill: Effect.promise(kill),
    models: (token) => listing(() => client.rpc.models.list(asAccount(token)), token).pipe(Effect.map(usableModels)),
    currentModels,
    whyHidden: (token, id) => {
      const listed = findModel(wire.listing(token)?.models ?? [], id)
      const why = listed?.inPicker
        ? "the Copilot runtime has retired that model"
        : "does not let this account's plan choose it"
      return listed && `GitHub lists "${listed.id}", but ${why}`
    },
    connect: wire.hold,
    scaleDown: (image) =>
      withScratchSession(scalingConfig, undefined, (session) => call(() => scaledBy(session, image))).pipe(
        Effect.raceFirst(Effect.andThen(Deferred.await(lost), new RuntimeLost({ replaySafe: true }))),
      ),
    quota: (token) => call(() => quotas.last(asAccount(token)), token),
    currentQuota: (token) => call((signal) => quotas.current(asAccount(token), signal), token),
    retire,
    isRetired: () => retired,
    openSessions: () => files.size,
    // A session keeps its spec for life, so that must not have the history.
    create: Effect.fnUntraced(function* ({ history = [], ...spec }) {
      return yield* openWith(createOn(sessionFiles(spec.id, history)))(spec)
    }),
    resume: openWith(resume),
  }
  return runtime
})

import type { ConfigError } from "effect/Config"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import { makeMemory } from "../domain/history/Memory.ts"
import { Auth } from "../services/Auth.ts"
import { Bindings } from "../services/Bindings.ts"
import { ByokProxy } from "../services/ByokProxy.ts"
import { Catalog } from "../services/Catalog.ts"
import { ClientPool } from "../services/ClientPool.ts"
import { CopilotSdk } from "../services/CopilotSdk.ts"
import { EndpointClient } from "../services/EndpointClient.ts"
import { Lifetime } from "../services/Lifetime.ts"
import { SentMessages } from "../services/SentMessages.ts"
import { Sessions } from "../services/Sessions.ts"
import { Settings } from "../services/Settings.ts"
import { ToolBridge } from "../services/ToolBridge.ts"
import { Transcript } from "../services/Transcript.ts"
import { TranscriptMirror } from "../services/TranscriptMirror.ts"
import { layer as auth } from "./Auth.ts"
import { layer as bindings } from "./Bindings.ts"
import { layer as byokProxy } from "./ByokProxy.ts"
import { layer as catalog } from "./Catalog.ts"
import { layer as clientPool } from "./ClientPool.ts"
import { layer as copilotSdk } from "./CopilotSdk.ts"
import { layer as endpointClient } from "./EndpointClient.ts"
import { layer as fileTranscript } from "./FileTranscript.ts"
import { layer as lifetime } from "./Lifetime.ts"
import { layer as sessions } from "./Sessions.ts"
import { layer as settings, type SettingsOptions } from "./Settings.ts"
import { layer as toolBridge } from "./ToolBridge.ts"
import { layer as transcriptMirror } from "./TranscriptMirror.ts"

/** Every service that an attempt needs. */
export type Copilot =
  | Auth
  | Bindings
  | ByokProxy
  | Catalog
  | ClientPool
  | CopilotSdk
  | EndpointClient
  | Lifetime
  | SentMessages
  | Sessions
  | Settings
  | ToolBridge
  | Transcript
  | TranscriptMirror

/** The settings of an enclosing `layer()`, and the services that it built on them. The app supplied none of these. */
const Configured = Context.Reference<ReadonlySet<unknown>>("copilot/Configured", { defaultValue: () => new Set() })

export const givenOr = <I, S, E, R>(tag: Context.Key<I, S>, fallback: Layer.Layer<I, E, R>): Layer.Layer<I, E, R> =>
  Layer.unwrap(
    Effect.map(
      Effect.serviceOption(tag),
      Option.match({ onNone: () => fallback, onSome: (given): Layer.Layer<I, E, R> => Layer.succeed(tag, given) }),
    ),
  )

/** The pool, on the SDK that the whole graph would use. */
export const poolOnSdk = Layer.provide(clientPool, givenOr(CopilotSdk, copilotSdk))

/** The services that no setting changes. Two graphs in one app share them. */
const shared = () =>
  Layer.mergeAll(
    givenOr(CopilotSdk, copilotSdk),
    givenOr(Bindings, bindings),
    givenOr(ToolBridge, toolBridge),
    givenOr(TranscriptMirror, transcriptMirror),
    givenOr(Transcript, fileTranscript),
    givenOr(EndpointClient, endpointClient),
  )

/** The services that depend on the settings. */
const configured = (options: SettingsOptions, outer: Context.Context<never>) => {
  const given = Object.entries(options).filter(([, value]) => value !== undefined)
  const inherited = Option.getOrUndefined(Context.getOption(outer, Settings))
  const enclosing = Context.get(outer, Configured)
  const isUnchanged = given.length === 0 && enclosing.has(inherited)
  const built = new Set(enclosing)

  const build = <I, S, E, R>(tag: Context.Key<I, S>, fallback: Layer.Layer<I, E, R>): Layer.Layer<I, E, R> =>
    Layer.tap(fallback, (context) => Effect.sync(() => built.add(Context.getUnsafe(context, tag))))

  const own = <I, S, E, R>(tag: Context.Key<I, S>, fallback: Layer.Layer<I, E, R>): Layer.Layer<I, E, R> => {
    const found = Option.getOrUndefined(Context.getOption(outer, tag))
    return found && (isUnchanged || !enclosing.has(found)) ? Layer.succeed(tag, found) : build(tag, fallback)
  }

  return Layer.mergeAll(lifetime, Layer.succeed(Configured, built)).pipe(
    Layer.provideMerge(own(Sessions, sessions)),
    Layer.provideMerge(
      Layer.mergeAll(own(Auth, auth), own(Catalog, catalog), own(ClientPool, clientPool), own(ByokProxy, byokProxy)),
    ),
    Layer.provideMerge(
      inherited && given.length === 0
        ? Layer.succeed(Settings, inherited)
        : build(Settings, settings({ ...inherited, ...Object.fromEntries(given) })),
    ),
    Layer.provideMerge(givenOr(SentMessages, Layer.sync(SentMessages, makeMemory))),
    // Effect builds a layer once for an app, so a second graph would get the first one's token and home.
    Layer.fresh,
  )
}

/**
 * The whole graph. A service that is provided to this layer takes the place of our own.
 * Inside another `layer()`, its options replace those of the outer one.
 */
export const layer = (options: SettingsOptions = {}): Layer.Layer<Copilot, ConfigError> =>
  Layer.unwrap(Effect.map(Effect.context<never>(), (outer) => Layer.provideMerge(configured(options, outer), shared())))

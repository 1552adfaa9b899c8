import type { ConfigError } from "effect/ConfigError"
import type * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import { makeMemory } from "../domain/Memory.ts"
import { Auth } from "../services/Auth.ts"
import { Bindings } from "../services/Bindings.ts"
import { ByokProxy } from "../services/ByokProxy.ts"
import { Catalog } from "../services/Catalog.ts"
import { ClientPool } from "../services/ClientPool.ts"
import { CopilotSdk } from "../services/CopilotSdk.ts"
import { EndpointClient } from "../services/EndpointClient.ts"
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
  | Sessions
  | Settings
  | ToolBridge
  | Transcript
  | TranscriptMirror

const givenOr = <I, S, E, R>(tag: Context.Tag<I, S>, fallback: Layer.Layer<I, E, R>): Layer.Layer<I, E, R> =>
  Layer.unwrapEffect(
    Effect.map(
      Effect.serviceOption(tag),
      Option.match({ onNone: () => fallback, onSome: (given): Layer.Layer<I, E, R> => Layer.succeed(tag, given) }),
    ),
  )

/** The whole graph. A service that is provided to this layer takes the place of our own. */
export const layer = (options?: SettingsOptions): Layer.Layer<Copilot, ConfigError> =>
  givenOr(Sessions, sessions).pipe(
    Layer.provideMerge(
      Layer.mergeAll(
        givenOr(Auth, auth),
        givenOr(Catalog, catalog),
        givenOr(ClientPool, clientPool),
        givenOr(ByokProxy, byokProxy),
      ),
    ),
    Layer.provideMerge(
      Layer.mergeAll(
        givenOr(Settings, settings(options)),
        givenOr(CopilotSdk, copilotSdk),
        givenOr(Bindings, bindings),
        givenOr(ToolBridge, toolBridge),
        givenOr(TranscriptMirror, transcriptMirror),
        givenOr(Transcript, fileTranscript),
        givenOr(EndpointClient, endpointClient),
        Layer.sync(SentMessages, () => makeMemory()),
      ),
    ),
  )

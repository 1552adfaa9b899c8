import * as Config from "effect/Config"
import * as ConfigError from "effect/ConfigError"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { defaultLimits, Limits } from "../domain/Limits.ts"
import { Settings } from "../services/Settings.ts"

type Values = typeof Settings.Service
export type SettingsOptions = { readonly [Key in keyof Values]?: Values[Key] | undefined }

const setting = <A>(given: A | undefined, config: Config.Config<A>): Effect.Effect<A, ConfigError.ConfigError> =>
  given === undefined ? Config.nested(config, "COPILOT_EFFECT") : Effect.succeed(given)

const limit = (options: SettingsOptions, key: keyof Limits) =>
  setting(
    options[key],
    Config.number(key.replace(/[A-Z]/g, "_$&").toUpperCase()).pipe(Config.withDefault(defaultLimits[key])),
  )

const servers = Config.all([
  Config.array(Config.string(), "SERVERS").pipe(Config.withDefault([])),
  Config.option(Config.redacted("SERVER_TOKEN")),
]).pipe(Config.map(([urls, token]) => urls.map((url) => ({ url, connectionToken: Option.getOrUndefined(token) }))))

const make = Effect.fnUntraced(function* (options: SettingsOptions) {
  const limits = yield* Effect.all({
    stallTimeoutSeconds: limit(options, "stallTimeoutSeconds"),
    rateLimitWaitSeconds: limit(options, "rateLimitWaitSeconds"),
    idleTimeoutSeconds: limit(options, "idleTimeoutSeconds"),
    maxRuntimes: limit(options, "maxRuntimes"),
    maxLiveSessions: limit(options, "maxLiveSessions"),
  })
  return Settings.of({
    ...(yield* Schema.validate(Limits)(limits).pipe(
      Effect.mapError((error) => ConfigError.InvalidData([], error.message)),
    )),
    copilotHome: yield* setting(options.copilotHome, Config.string("HOME").pipe(Config.withDefault(undefined))),
    shareRuntime: yield* setting(options.shareRuntime, Config.boolean("SHARE_RUNTIME").pipe(Config.withDefault(false))),
    servers: (yield* setting<Values["servers"]>(options.servers, servers))
      .map((server) => ({ ...server, url: server.url.trim().replace(/\/+$/, "") }))
      .filter((server) => server.url),
    environment: options.environment ?? process.env,
  })
})

/** An option wins over `Config` (`COPILOT_EFFECT_*`), which wins over the default. */
export const layer = (options: SettingsOptions = {}): Layer.Layer<Settings, ConfigError.ConfigError> =>
  Layer.effect(Settings, make(options))

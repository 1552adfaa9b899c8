import * as Config from "effect/Config"
import * as ConfigProvider from "effect/ConfigProvider"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import { defaultLimits, defaultMaxSteps, isCreditLimit, isStepLimit, Limits } from "../domain/Limits.ts"
import { Settings } from "../services/Settings.ts"

type Values = Settings["Service"]
export type SettingsOptions = { readonly [Key in keyof Values]?: Values[Key] | undefined }

const prefix = "COPILOT_EFFECT"

/** A variable without the spaces around it. An empty one counts as unset. */
const variable = (name: string) =>
  Config.String(name).pipe(
    Config.withDefault(""),
    Config.map((typed) => typed.trim() || undefined),
    Config.nested(prefix),
  )

export const invalidSetting = (message: string): Config.ConfigError =>
  new Config.ConfigError(new ConfigProvider.SourceError({ message }))

interface Kind<A> {
  readonly parse: (typed: string) => A | undefined
  readonly isValid: (value: A) => boolean
  readonly wanted: string
}

const checked = Effect.fnUntraced(function* <A>(key: string, given: A | undefined, kind: Kind<A>, byDefault: A) {
  const name = key.replace(/[A-Z]/g, "_$&").toUpperCase()
  const typed = given === undefined ? yield* variable(name) : undefined
  const value = typed === undefined ? (given ?? byDefault) : kind.parse(typed)
  if (value !== undefined && kind.isValid(value)) return value
  const source = typed === undefined ? key : `${prefix}_${name}`
  return yield* Effect.fail(invalidSetting(`${source} must be ${kind.wanted}, not ${typed ?? String(given)}.`))
})

const count = "a whole number from 1 up"

const limit = (options: SettingsOptions, key: keyof Limits) => {
  const wanted = key.endsWith("Seconds") ? "a number from 1 to 86400" : count
  return checked(
    key,
    options[key],
    { parse: Number, isValid: Schema.is(Limits.fields[key]), wanted },
    defaultLimits[key],
  )
}

const steps: Kind<number> = { parse: Number, isValid: isStepLimit, wanted: count }

const credits: Kind<number> = { parse: Number, isValid: isCreditLimit, wanted: "a number above 0" }

const flag: Kind<boolean> = {
  parse: (typed) => (/^(true|yes|on|1)$/i.test(typed) ? true : /^(false|no|off|0)$/i.test(typed) ? false : undefined),
  isValid: () => true,
  wanted: "true or false",
}

const make = Effect.fnUntraced(function* (options: SettingsOptions) {
  return Settings.of({
    stallTimeoutSeconds: yield* limit(options, "stallTimeoutSeconds"),
    rateLimitWaitSeconds: yield* limit(options, "rateLimitWaitSeconds"),
    idleTimeoutSeconds: yield* limit(options, "idleTimeoutSeconds"),
    queueTimeoutSeconds: yield* limit(options, "queueTimeoutSeconds"),
    maxRuntimes: yield* limit(options, "maxRuntimes"),
    maxLiveSessions: yield* limit(options, "maxLiveSessions"),
    maxSteps: yield* checked("maxSteps", options.maxSteps, steps, defaultMaxSteps),
    maxCreditsPerTurn: yield* checked("maxCreditsPerTurn", options.maxCreditsPerTurn, credits, Infinity),
    copilotHome: options.copilotHome ?? (yield* variable("HOME")),
    shareRuntime: yield* checked("shareRuntime", options.shareRuntime, flag, false),
    environment: options.environment ?? process.env,
  })
})

/** An option wins over `Config` (`COPILOT_EFFECT_*`), which wins over the default. */
export const layer = (options: SettingsOptions = {}): Layer.Layer<Settings, Config.ConfigError> =>
  Layer.effect(Settings, make(options))

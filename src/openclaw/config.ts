import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import * as Struct from "effect/Struct"
import { autoTiers, contextTiers, reasoningEfforts } from "../domain/account/Model.ts"
import { Limits } from "../domain/Limits.ts"
import { describeIssues } from "../library/issues.ts"
import { jsonSchemaOf } from "../library/modelSchema.ts"

const optional = <A, I>(schema: Schema.Codec<A, I>, description: string) =>
  Schema.optionalKey(schema.annotate({ description }))

const upTo = (maximum: number) => Schema.Finite.check(Schema.isBetween({ minimum: 0, maximum }))
const share = upTo(1)

const ModelOverride = Schema.Union([
  Schema.String,
  Schema.Struct({
    provider: Schema.String,
    id: Schema.String,
    api: optional(Schema.String, "The endpoint's API shape."),
    baseUrl: optional(Schema.String, "The endpoint's URL."),
    headers: optional(Schema.Record(Schema.String, Schema.String), "Headers for the endpoint."),
    authHeader: optional(Schema.Boolean, "Also send the key as a bearer token."),
  }),
])
export type ModelOverride = typeof ModelOverride.Type

/** What an operator may set under `plugins.entries.copilot.config`. */
export const PluginConfig = Schema.Struct({
  copilotHome: optional(
    Schema.String,
    "Keep each agent's Copilot state in a folder named for the agent under this one.",
  ),
  useLoggedInUser: optional(Schema.Boolean, "Use the login under the agent's copilotHome, even if there is a token."),
  model: optional(ModelOverride, "Run every turn on this model, whichever OpenClaw chose."),
  reasoningEffort: optional(Schema.Literals(reasoningEfforts), "Use this effort, whatever the think level."),
  contextTier: optional(
    Schema.Literals(contextTiers),
    "With long_context a chat may grow to a model's long limit, at that tier's prices: up to twice as much for each token. /copilot models lists them.",
  ),
  autoTier: optional(Schema.Literals(autoTiers), "What github-copilot/auto prefers when it chooses a model."),
  infiniteSessionConfig: optional(
    Schema.Struct({
      enabled: optional(Schema.Boolean, "Compact in the background, before the context is full."),
      backgroundCompactionThreshold: optional(share, "Start to compact at this share of the context."),
      bufferExhaustionThreshold: optional(share, "Wait for the compaction at this share of the context."),
    }),
    "When a turn has the conversation summarized.",
  ),
  enableSessionTelemetry: optional(Schema.Boolean, "Turn on the SDK's session telemetry."),
  maxCreditsPerTurn: optional(
    Schema.Finite.check(Schema.isGreaterThan(0)),
    "End a turn that has been billed this many AI credits and still calls tools.",
  ),
  reservePercent: optional(
    upTo(100),
    "Keep this share of the allowance for people: below it, heartbeats and cron jobs go to their fallback.",
  ),
  backgroundCreditsPerDay: optional(
    Schema.Finite.check(Schema.isGreaterThanOrEqualTo(0)),
    "Once heartbeats and cron jobs have been billed this many AI credits in a day (UTC), they go to their fallback.",
  ),
  ...Struct.map(Limits.fields, Schema.optionalKey),
})
export type PluginConfig = typeof PluginConfig.Type

export const decodeConfig = (typed: unknown): Result.Result<PluginConfig, string> =>
  Schema.decodeUnknownResult(PluginConfig, { errors: "all", onExcessProperty: "error" })(typed ?? {}).pipe(
    Result.mapError((error) => `Correct plugins.entries.copilot.config. ${describeIssues(error)}`),
  )

/** The manifest's `configSchema`. */
export const configJsonSchema = (): object => jsonSchemaOf(PluginConfig)

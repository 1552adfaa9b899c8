import * as Either from "effect/Either"
import * as JSONSchema from "effect/JSONSchema"
import * as Schema from "effect/Schema"
import { Limits } from "../domain/Limits.ts"
import { contextTiers, reasoningEfforts } from "../domain/Model.ts"
import { describeIssues } from "../library/tool.ts"

const optional = <A, I>(schema: Schema.Schema<A, I>, description: string) =>
  Schema.optionalWith(schema.annotations({ description }), { exact: true })

const share = Schema.Number.pipe(Schema.between(0, 1))

const ModelOverride = Schema.Union(
  Schema.String,
  Schema.Struct({
    provider: Schema.String,
    id: Schema.String,
    api: optional(Schema.String, "The endpoint's API shape."),
    baseUrl: optional(Schema.String, "The endpoint's URL."),
    headers: optional(Schema.Record({ key: Schema.String, value: Schema.String }), "Headers for the endpoint."),
    authHeader: optional(Schema.Boolean, "Also send the key as a bearer token."),
  }),
)
export type ModelOverride = typeof ModelOverride.Type

/** What an operator may set under `plugins.entries.copilot.config`. */
export const PluginConfig = Schema.Struct({
  copilotHome: optional(
    Schema.String,
    "Keep each agent's Copilot state in a folder named for the agent under this one.",
  ),
  useLoggedInUser: optional(Schema.Boolean, "Use the login under the agent's copilotHome, even if there is a token."),
  model: optional(ModelOverride, "Run every turn on this model, whichever OpenClaw chose."),
  reasoningEffort: optional(Schema.Literal(...reasoningEfforts), "Use this effort, whatever the think level."),
  contextTier: optional(
    Schema.Literal(...contextTiers),
    "With long_context a chat may grow to a model's long limit, at that tier's prices: up to twice as much for each token. /copilot models lists them.",
  ),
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
    Schema.Number.pipe(Schema.positive()),
    "End a turn that has been billed this many AI credits and still calls tools.",
  ),
  reservePercent: optional(
    Schema.Number.pipe(Schema.between(0, 100)),
    "Keep this share of the allowance for people: below it, heartbeats and cron jobs go to their fallback.",
  ),
}).pipe(Schema.extend(Schema.partialWith(Limits, { exact: true })))
export type PluginConfig = typeof PluginConfig.Type

export const decodeConfig = (typed: unknown): Either.Either<PluginConfig, string> =>
  Schema.decodeUnknownEither(PluginConfig, { errors: "all", onExcessProperty: "error" })(typed ?? {}).pipe(
    Either.mapLeft((error) => `Correct plugins.entries.copilot.config. ${describeIssues(error)}`),
  )

/** The manifest's `configSchema`. */
export const configJsonSchema = (): object => JSONSchema.fromAST(PluginConfig.ast, { definitions: {} })

import * as Schema from "effect/Schema"

const seconds = (description: string) => Schema.Number.pipe(Schema.between(1, 86_400)).annotations({ description })
const count = (description: string) => Schema.Number.pipe(Schema.int(), Schema.positive()).annotations({ description })

/** The limits that an app or an operator may set. */
export const Limits = Schema.Struct({
  stallTimeoutSeconds: seconds("End a turn when the model has been silent for this long."),
  rateLimitWaitSeconds: seconds("Give up on a rate-limited model call after this long."),
  idleTimeoutSeconds: seconds("Close a session, and stop a runtime, when unused for this long."),
  maxRuntimes: count("The most runtime processes at once."),
  maxLiveSessions: count("The most SDK sessions held open at once."),
})
export type Limits = typeof Limits.Type

export const defaultLimits: Limits = {
  stallTimeoutSeconds: 300,
  rateLimitWaitSeconds: 15,
  idleTimeoutSeconds: 900,
  maxRuntimes: 8,
  maxLiveSessions: 128,
}

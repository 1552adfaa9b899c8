import * as Schema from "effect/Schema"

const seconds = (description: string) =>
  Schema.Finite.check(Schema.isBetween({ minimum: 1, maximum: 86_400 })).annotate({ description })
const count = (description: string) => Schema.Int.check(Schema.isGreaterThan(0)).annotate({ description })

/** The limits that an app or an operator may set. */
export const Limits = Schema.Struct({
  stallTimeoutSeconds: seconds("End a turn when the model has been silent for this long."),
  rateLimitWaitSeconds: seconds("Give up on a rate-limited model call after this long."),
  idleTimeoutSeconds: seconds("Close a session, and stop a runtime, when unused for this long."),
  queueTimeoutSeconds: seconds(
    "End a turn that waits for a runtime, a session or its chat, when none is freed for this long.",
  ),
  maxRuntimes: count("The most runtime processes at once."),
  maxLiveSessions: count("The most SDK sessions held open at once."),
})
export type Limits = typeof Limits.Type

export const defaultLimits: Limits = {
  stallTimeoutSeconds: 300,
  rateLimitWaitSeconds: 15,
  idleTimeoutSeconds: 900,
  queueTimeoutSeconds: 600,
  maxRuntimes: 8,
  maxLiveSessions: 128,
}

/** An endpoint that sends only keep-alives has this many times the stall limit. */
export const keepAliveFactor = 10

/** How long the runtime may take to start, and at least as long for any other step in which no model has been asked. */
export const runtimeTimeoutSeconds = 30

/** A turn fails when it has lost this many runtimes. */
export const mostRuntimesLost = 5

/** Once it has lost this many, it shares none with other turns. */
export const sharedRuntimesLost = 2

/** The most model calls of one turn. */
export const defaultMaxSteps = 1000

export const isStepLimit = (steps: number): boolean => steps === Infinity || (Number.isInteger(steps) && steps > 0)

export const isCreditLimit = (credits: number): boolean => credits > 0

/** Of one prompt or tool result: about a million tokens. */
export const textLimitBytes = 4 * 2 ** 20

/** Of one prompt or tool result, in base64. Providers refuse a request from about 30 MB. */
export const imageLimitBytes = 32 * 2 ** 20

/** The most characters of an id that an app chooses. It is a part of every row's key. */
export const idLimit = 1024

/** How many turns may run one inside another's tool. Each level has places of its own in the pools. */
export const deepestNesting = 32

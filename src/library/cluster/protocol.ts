import * as ClusterSchema from "effect/cluster/ClusterSchema"
import * as Entity from "effect/cluster/Entity"
import * as Rpc from "effect/rpc/Rpc"
import * as Schema from "effect/Schema"
import { Image } from "../../domain/history/Row.ts"
import { optional } from "../../domain/json/fields.ts"
import { Decision } from "../../domain/turn/OpenCalls.ts"
import { TurnEvent, TurnResult } from "../../domain/turn/TurnEvent.ts"
import { entityTypeOf } from "../../layers/sql/clusterRequests.ts"
import { ConversationError, TurnStopped } from "../errors.ts"

// What nodes send each other. Requests wait in the database across an upgrade, so only add optional fields.

/** The most that a runner reads of one message. A prompt within its limits is less, even as JSON. */
export const largestMessageBytes = 64 * 2 ** 20

const text = Schema.String
const images = optional(Schema.Array(Image))

const turn = { conversation: text, turnId: optional(text), user: optional(text) }
export const PromptInput = Schema.Struct({ ...turn, prompt: text, images, context: optional(text) })
export const ResumeInput = Schema.Struct({ ...turn, decisions: Schema.Array(Decision) })
export const SteerInput = Schema.Struct({
  conversation: text,
  user: optional(text),
  text,
  images,
  steerId: optional(text),
})
export const StopInput = Schema.Struct(turn)
export const FollowInput = Schema.Struct({ ...turn, turnId: text })

/** With a prompt, or with decisions. */
const TurnRequest = Schema.Struct({
  ...PromptInput.fields,
  turnId: text,
  prompt: optional(text),
  decisions: optional(ResumeInput.fields.decisions),
})
export type TurnRequest = typeof TurnRequest.Type

/** `ask` is the id of one call of a client. The client repeats a call until it is answered, and it is stored once. */
const stored = <Input extends Schema.Top>(input: Input) => ({
  payload: { ask: text, input },
  primaryKey: ({ ask }: { readonly ask: string }) => ask,
})

const ofTurn = { success: TurnResult, error: Schema.Union([ConversationError, TurnStopped]) }
const yesOrNo = { success: Schema.Boolean, error: ConversationError }

const Run = Rpc.make("Run", { ...stored(TurnRequest), ...ofTurn }).annotate(ClusterSchema.Persisted, true)

/** Waits for a turn that another call has asked for. It is stored, so that no runner gets it ahead of that call. */
const Join = Rpc.make("Join", { ...stored(FollowInput), ...ofTurn }).annotate(ClusterSchema.Persisted, true)

const Steer = Rpc.make("Steer", { ...stored(SteerInput), ...yesOrNo }).annotate(ClusterSchema.Persisted, true)

const Stop = Rpc.make("Stop", { ...stored(StopInput), ...yesOrNo }).annotate(ClusterSchema.Persisted, true)

/** How far a caller has read in the events of one run. */
const Offset = Schema.Struct({ run: text, count: Schema.Number })
export type Offset = typeof Offset.Type

/** How long `Follow` waits for an event. */
export const followMillis = 1000

/**
 * The events after an offset. The caller pulls each batch, because a streaming Rpc waits for its caller's
 * acknowledgement without end, and one that had died would keep the entity in memory.
 */
const Follow = Rpc.make("Follow", {
  payload: { ask: text, after: Offset, wait: Schema.Boolean },
  success: Schema.Struct({ run: text, events: Schema.Array(TurnEvent) }),
})

/** Whether the runner is working on a request. */
const Has = Rpc.make("Has", { payload: { ask: text }, success: Schema.Boolean })

/** With `Uninterruptible`, a turn goes on when its caller leaves, and an interruption is never stored as an answer. */
export const entityOf = (agent: string) =>
  Entity.make(entityTypeOf(agent), [Run, Join, Steer, Stop, Follow, Has]).annotateRpcs(
    ClusterSchema.Uninterruptible,
    true,
  )

// Compiled in a project that has installed the package. Each marked line must be a compile error.
import { Context, Effect, type Layer, Schema } from "effect"
import { Tool, Toolkit } from "effect/ai"
import type { SqlClient } from "effect/sql/SqlClient"
import * as Copilot from "openclaw-copilot-effect"
import { fromToolkit } from "openclaw-copilot-effect/ai"
import * as Cluster from "openclaw-copilot-effect/cluster"

class Oven extends Context.Service<Oven, { readonly heat: number }>()("Oven") {}
class Clock extends Context.Service<Clock, { readonly hour: number }>()("Clock") {}

const parameters = Schema.Struct({ minutes: Schema.Number })
const bake = Copilot.tool({
  name: "bake",
  description: "",
  parameters,
  handler: ({ minutes }) => Effect.map(Oven, ({ heat }) => heat * minutes),
})
const time = Copilot.tool({ name: "time", description: "", parameters, handler: () => Clock })
const turn = Copilot.attempt({ prompt: "", tools: [bake, time] })
const withOven = turn.pipe(Effect.provideService(Oven, { heat: 1 }), Effect.provide(Copilot.layer()))
const complete = Effect.provideService(withOven, Clock, { hour: 1 })

void Effect.runPromise(complete)
// @ts-expect-error The second tool's service is missing.
void Effect.runPromise(withOven)
// @ts-expect-error The graph is missing.
void Effect.runPromise(Copilot.attempt({ prompt: "" }))

// @ts-expect-error `minutes` is a number.
Copilot.tool({ name: "", description: "", parameters, handler: ({ minutes }) => Effect.succeed(minutes.toUpperCase()) })
// @ts-expect-error There is no such parameter.
Copilot.tool({ name: "", description: "", parameters, handler: ({ hours }) => Effect.succeed(hours) })

export const handled: Effect.Effect<unknown> = Effect.catch(complete, (error) => Effect.succeed(error._tag))
const partly = Effect.catchTag(complete, "ModelCallFailed", ({ reason }) => Effect.succeed(reason))
// @ts-expect-error Only one of the errors is handled.
export const unhandled: Effect.Effect<unknown> = partly

export const typed: Effect.Effect<
  { readonly minutes: number },
  Copilot.AttemptError | Copilot.AnswerInvalid,
  Copilot.Copilot
> = Copilot.answer(parameters, { prompt: "" })

const toolkit = Toolkit.make(Tool.make("greet", { success: Schema.String }))
const greeting = Effect.flatMap(fromToolkit(toolkit), (tools) => Copilot.attempt({ prompt: "", tools })).pipe(
  Effect.provide(Copilot.layer()),
)
void Effect.runPromise(Effect.provide(greeting, toolkit.toLayer({ greet: () => Effect.succeed("hello") })))
// @ts-expect-error The toolkit's handlers are missing.
void Effect.runPromise(greeting)

const counted = { name: "", description: "", parameters, result: Schema.Number, failure: Schema.String }
Copilot.tool({ ...counted, handler: ({ minutes }) => (minutes > 0 ? Effect.succeed(minutes) : Effect.fail("none")) })
// @ts-expect-error The result does not fit its Schema.
Copilot.tool({ ...counted, handler: () => Effect.succeed("ten") })
const dated = { name: "", description: "", parameters, result: Schema.DateFromString }
Copilot.tool({ ...dated, handler: () => Effect.succeed(new Date()) })
// @ts-expect-error A handler gives the decoded value.
Copilot.tool({ ...dated, handler: () => Effect.succeed("2026-01-02") })

const guarded = Copilot.attempt({ prompt: "", permissionPolicy: () => Effect.as(Oven, { kind: "approve-once" }) })
void Effect.runPromise(guarded.pipe(Effect.provideService(Oven, { heat: 1 }), Effect.provide(Copilot.layer())))
// @ts-expect-error The policy's service is missing.
void Effect.runPromise(Effect.provide(guarded, Copilot.layer()))

declare const handle: <H extends () => Effect.Effect<unknown, unknown, any>>(handler: H) => ReturnType<H>
const inline = handle(() => Copilot.attempt({ prompt: "", tools: [bake] }))
void Effect.runPromise(inline.pipe(Effect.provideService(Oven, { heat: 1 }), Effect.provide(Copilot.layer())))
const plain = handle(() => Copilot.answer(parameters, { prompt: "" }))
void Effect.runPromise(Effect.provide(plain, Copilot.layer()))

const whose = Copilot.tool({ name: "", description: "", parameters, handler: () => Cluster.CurrentTurn })
const baker = Cluster.agent("baker", { tools: [bake, whose], account: () => Effect.as(Clock, undefined) })
export const hosted: Layer.Layer<never, unknown, Cluster.Node | Copilot.Copilot | SqlClient | Oven | Clock> = baker
// @ts-expect-error The tool's service is missing.
export const noOven: Layer.Layer<never, unknown, Cluster.Node | Copilot.Copilot | SqlClient | Clock> = baker
// @ts-expect-error The account function's service is missing.
export const noClock: Layer.Layer<never, unknown, Cluster.Node | Copilot.Copilot | SqlClient | Oven> = baker
// @ts-expect-error A caller sends no credential.
Effect.map(Cluster.client("baker"), ({ attempt }) => attempt({ conversation: "", prompt: "", credential: {} }))

const paid = Copilot.attempt({
  prompt: "",
  credential: { profile: { id: "", token: ({ rejected }) => Effect.as(Oven, rejected) } },
  onCharge: () => Effect.asVoid(Clock),
})
export const paidFor: Effect.Effect<unknown, unknown, Copilot.Copilot | Oven | Clock> = paid
// @ts-expect-error The token function's service is missing.
export const noToken: Effect.Effect<unknown, unknown, Copilot.Copilot | Clock> = paid
// @ts-expect-error The service of onCharge is missing.
export const noCharge: Effect.Effect<unknown, unknown, Copilot.Copilot | Oven> = paid

// @ts-expect-error A rule gets the decoded arguments.
Copilot.tool({ ...counted, needsApproval: ({ hours }) => hours > 1, handler: () => Effect.succeed(1) })

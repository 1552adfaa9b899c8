// A runner. Start as many as you like, each with a PORT of its own and the same COPILOT_EFFECT_CLUSTER_SECRET.
import { NodeRuntime } from "@effect/platform-node"
import { Config, Console, Effect, Layer, Schema } from "effect"
import * as Copilot from "openclaw-copilot-effect"
import * as Cluster from "openclaw-copilot-effect/cluster"
import { Database, takeoverSeconds } from "./database.ts"

const book = Copilot.tool({
  name: "book",
  description: "Books a hotel.",
  parameters: Schema.Struct({ city: Schema.String }),
  handler: Effect.fn(function* ({ city }) {
    const { user } = yield* Cluster.CurrentTurn
    yield* Console.log(`Booked a hotel in ${city} for ${user}`)
    return "Booked."
  }),
})

const Travel = Cluster.agent("travel", {
  instructions: "You book trips.",
  tools: [book],
  // A real app looks the user's token up in its own store. Here ann's is in TOKEN_ann.
  account: ({ user = "" }) =>
    Effect.map(Config.Redacted(`TOKEN_${user}`), (token) => ({ credential: { profile: { id: user, token } } })),
})

const Runner = Layer.unwrap(
  Effect.map(Config.Port("PORT"), (port) => Cluster.layerRunner({ host: "127.0.0.1", port, takeoverSeconds })),
)

Travel.pipe(
  Layer.provide([Runner, Copilot.layer({ shareRuntime: true })]),
  Layer.provide(Database),
  Layer.launch,
  NodeRuntime.runMain,
)

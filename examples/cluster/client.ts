// Sends one prompt to the cluster, and prints the reply as it comes. It needs the runners' secret.
import { NodeRuntime } from "@effect/platform-node"
import { Effect, Layer, Stream } from "effect"
import * as Cluster from "openclaw-copilot-effect/cluster"
import { Database, takeoverSeconds } from "./database.ts"

const [user = "ann", prompt = "Book me a hotel in Oslo."] = process.argv.slice(2)

const print = (text: string) => Effect.sync(() => process.stdout.write(text))

const program = Effect.gen(function* () {
  const travel = yield* Cluster.client("travel")
  yield* Stream.runForEach(travel.stream({ conversation: `${user}/trip`, user, prompt }), (event) => {
    if (event._tag === "TextDelta") return print(event.delta)
    if (event._tag === "TextReplaced") return print(`\n[corrected] ${event.text}`)
    return event._tag === "Finished" ? print("\n") : Effect.void
  })
})

program.pipe(
  Effect.scoped,
  Effect.provide(Layer.provideMerge(Cluster.layerClient({ takeoverSeconds }), Database)),
  NodeRuntime.runMain,
)

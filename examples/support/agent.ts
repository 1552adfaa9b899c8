import { Effect, Schema } from "effect"
import * as Copilot from "openclaw-copilot-effect"
import * as Cluster from "openclaw-copilot-effect/cluster"
import { Users } from "./users.ts"

const refund = Copilot.tool({
  name: "refund",
  description: "Pays an amount back.",
  parameters: Schema.Struct({ amount: Schema.Finite }),
  needsApproval: ({ amount }) => amount > 100,
  handler: Effect.fn(function* ({ amount }) {
    const { user } = yield* Cluster.CurrentTurn
    yield* Effect.log(`Refunded ${amount} to ${user}`)
    return `Refunded ${amount}.`
  }),
})

export const Support = Cluster.agent("support", {
  instructions: "You answer a shop's customers.",
  tools: [refund],
  account: Effect.fn(function* ({ user = "" }) {
    const users = yield* Users
    const { model, credits } = yield* users.byName(user)
    const profile = { id: user, token: () => users.tokenOf(user) }
    return { credential: { profile }, model, creditsLeft: credits }
  }),
  onCharge: Effect.fn(function* ({ billed }) {
    const { user = "" } = yield* Cluster.CurrentTurn
    if (billed?.unit === "credits") yield* Effect.orDie((yield* Users).charge(user, billed.amount))
  }),
})

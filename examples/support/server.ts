// A support backend for many users, in one process on SQLite. `npm run start:support` starts it with a scripted model.
import { NodeHttpServer, NodeRuntime } from "@effect/platform-node"
import { SqliteClient } from "@effect/sql-sqlite-node"
import { Config, Effect, Layer } from "effect"
import { HttpRouter, HttpStaticServer } from "effect/http"
import { HttpApiBuilder, HttpApiError } from "effect/http-api"
import { createServer } from "node:http"
import * as Copilot from "openclaw-copilot-effect"
import * as Cluster from "openclaw-copilot-effect/cluster"
import { Support } from "./agent.ts"
import { Api, SignedIn, User } from "./api.ts"
import { Users } from "./users.ts"

/** A chat's id starts with its user's name, which has no slash, and which the caller cannot choose. */
const inChat = <A>({ chat }: { readonly chat: string }, use: (own: { conversation: string; user: string }) => A) =>
  Effect.map(User, (user) => use({ conversation: `${user}/${chat}`, user }))

const Chats = HttpApiBuilder.group(Api, "chats", (handlers) =>
  Effect.map(Cluster.client("support"), (support) =>
    handlers
      .handle("history", ({ params }) => Effect.flatten(inChat(params, support.history)))
      .handle("send", ({ params, payload: { prompt } }) =>
        inChat(params, (own) => support.stream({ ...own, turnId: params.turnId, prompt })),
      )
      .handle("follow", ({ params }) => inChat(params, (own) => support.follow({ ...own, turnId: params.turnId })))
      .handle("decide", ({ params, payload: decisions }) =>
        inChat(params, (own) => support.streamResume({ ...own, decisions })),
      )
      .handle("erase", () => Effect.asVoid(Effect.flatMap(User, (user) => support.erase({ prefix: `${user}/` })))),
  ),
)

const Sessions = Layer.effect(
  SignedIn,
  Effect.map(Users, (users) => ({
    session: (handler, { credential }) =>
      users.bySession(credential).pipe(
        Effect.mapError(() => new HttpApiError.Unauthorized()),
        Effect.flatMap(({ name }) => Effect.provideService(handler, User, name)),
      ),
  })),
)

const Page = Layer.unwrap(Effect.map(Config.String("PAGE"), (root) => HttpStaticServer.layer({ root })))
const port = Config.withDefault(Config.Port("PORT"), 3000)

HttpApiBuilder.layer(Api).pipe(
  Layer.provide(Chats),
  Layer.provide(Sessions),
  Layer.merge(Page),
  (routes) => HttpRouter.serve(routes, { disableLogger: true }),
  Layer.provide(NodeHttpServer.layerConfig(createServer, { port, host: Config.succeed("127.0.0.1") })),
  Layer.provide(Support),
  Layer.provide([Cluster.layerSingle(), Copilot.layer({ shareRuntime: true }), Users.layer]),
  Layer.provide(SqliteClient.layerConfig({ filename: Config.withDefault(Config.String("DATABASE"), "support.db") })),
  Layer.launch,
  NodeRuntime.runMain,
)

// A chat backend for many users, as an HttpApi. Each brings a GitHub token, and one runtime serves them all.
//   curl localhost:3000/chats/holiday -H "authorization: Bearer $TOKEN" --json '{"prompt":"Book me a week in Oslo"}'
import {
  HttpApi,
  HttpApiBuilder,
  HttpApiEndpoint,
  HttpApiError,
  HttpApiGroup,
  HttpApiMiddleware,
  HttpApiSchema,
  HttpApiSecurity,
  HttpServer,
} from "@effect/platform"
import { NodeHttpServer, NodeRuntime } from "@effect/platform-node"
import { Config, Context, Effect, Layer, Redacted, Schema } from "effect"
import { hash } from "node:crypto"
import { createServer } from "node:http"
import * as Copilot from "openclaw-copilot-effect"

class Token extends Context.Tag("Token")<Token, Redacted.Redacted>() {}

class SignedIn extends HttpApiMiddleware.Tag<SignedIn>()("SignedIn", {
  provides: Token,
  failure: HttpApiError.Unauthorized,
  security: { bearer: HttpApiSecurity.bearer },
}) {}

const chat = HttpApiSchema.param("chat", Schema.String)

const Api = HttpApi.make("api").add(
  HttpApiGroup.make("chats")
    .add(
      HttpApiEndpoint.post("send")`/chats/${chat}`
        // A client that sends one id twice gets one turn.
        .setPayload(Schema.Struct({ prompt: Schema.String, id: Schema.optional(Schema.String) }))
        .addSuccess(Copilot.TurnResult),
    )
    .add(
      HttpApiEndpoint.get("history")`/chats/${chat}`
        .setUrlParams(Schema.Struct({ before: Schema.optional(Schema.String) }))
        .addSuccess(Copilot.HistoryPage),
    )
    .add(HttpApiEndpoint.post("regenerate")`/chats/${chat}/regenerate`.addSuccess(Copilot.TurnResult))
    .add(
      HttpApiEndpoint.post("decide")`/chats/${chat}/decisions`
        .setPayload(Schema.Array(Copilot.Decision))
        .addSuccess(Copilot.TurnResult),
    )
    .addError(Copilot.AttemptError, { status: 502 })
    .addError(Copilot.ConversationError, { status: 409 })
    .middleware(SignedIn),
)

const book = Copilot.tool({
  name: "book",
  description: "Books a hotel, and pays for it.",
  parameters: Schema.Struct({ city: Schema.String, nights: Schema.Int }),
  needsApproval: true,
  handler: ({ city, nights }) => Effect.as(Effect.log(`Booked ${nights} nights in ${city}`), "Booked."),
})

/** What every turn of one user's chat is given. */
const inChat = (name: string) =>
  Effect.map(Token, (gitHubToken) => {
    const user = hash("sha256", Redacted.value(gitHubToken))
    const credential = { gitHubToken, profileId: user, profileVersion: "1" }
    return { conversation: `${user}/${name}`, credential, instructions: "You are a travel agent.", tools: [book] }
  })

const Chats = HttpApiBuilder.group(Api, "chats", (handlers) =>
  handlers
    .handle("send", ({ path, payload: { prompt, id } }) =>
      Effect.flatMap(inChat(path.chat), (turn) =>
        Copilot.attempt({ ...turn, prompt, turnId: id, once: id !== undefined }),
      ),
    )
    .handle("history", ({ path, urlParams }) =>
      Effect.flatMap(inChat(path.chat), ({ conversation }) => Copilot.history({ conversation, ...urlParams })),
    )
    .handle("regenerate", ({ path }) =>
      Effect.gen(function* () {
        const turn = yield* inChat(path.chat)
        const [prompt] = yield* Copilot.rewind(turn)
        return yield* Copilot.attempt({ ...turn, prompt: prompt?.row.text ?? "" })
      }),
    )
    .handle("decide", ({ path, payload: decisions }) =>
      Effect.flatMap(inChat(path.chat), (turn) => Copilot.resume({ ...turn, decisions })),
    ),
)

const SignedInLive = Layer.succeed(SignedIn, {
  bearer: (token) => (Redacted.value(token) ? Effect.succeed(token) : new HttpApiError.Unauthorized()),
})

const port = Config.withDefault(Config.integer("PORT"), 3000)

HttpApiBuilder.serve().pipe(
  Layer.provide(HttpApiBuilder.api(Api)),
  Layer.provide(Chats),
  Layer.provide([SignedInLive, Copilot.layer({ shareRuntime: true })]),
  HttpServer.withLogAddress,
  Layer.provide(NodeHttpServer.layerConfig(createServer, { port, host: Config.succeed("127.0.0.1") })),
  Layer.launch,
  NodeRuntime.runMain,
)

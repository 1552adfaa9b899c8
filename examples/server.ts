// A chat backend for many users, as an HttpApi. Each brings a GitHub token, and one runtime serves them all.
//   curl localhost:3000/chats/holiday -H "authorization: Bearer $TOKEN" --json '{"prompt":"Book me a week in Oslo"}'
import { NodeHttpServer, NodeRuntime } from "@effect/platform-node"
import { Config, Context, Effect, Layer, Redacted, Schema } from "effect"
import { HttpRouter } from "effect/http"
import {
  HttpApi,
  HttpApiBuilder,
  HttpApiEndpoint,
  HttpApiError,
  HttpApiGroup,
  HttpApiMiddleware,
  HttpApiSchema,
  HttpApiSecurity,
} from "effect/http-api"
import { hash } from "node:crypto"
import { createServer } from "node:http"
import * as Copilot from "openclaw-copilot-effect"

class Token extends Context.Service<Token, Redacted.Redacted>()("Token") {}

class SignedIn extends HttpApiMiddleware.Service<SignedIn, { provides: Token }>()("SignedIn", {
  error: HttpApiError.UnauthorizedNoContent,
  security: { bearer: HttpApiSecurity.bearer },
}) {}

const params = { chat: Schema.String }
// An error gets the status of the first union that has it.
const error = [
  Copilot.AttemptError.pipe(HttpApiSchema.status(502)),
  Copilot.ConversationError.pipe(HttpApiSchema.status(409)),
]

const Api = HttpApi.make("api").add(
  HttpApiGroup.make("chats")
    .add(
      HttpApiEndpoint.post("send", "/:chat", {
        params,
        // A client that sends one id twice gets one turn.
        payload: Schema.Struct({ prompt: Schema.String, id: Schema.optionalKey(Schema.String) }),
        success: Copilot.TurnResult,
        error,
      }),
      HttpApiEndpoint.get("history", "/:chat", {
        params,
        query: { before: Schema.optionalKey(Schema.String) },
        success: Copilot.HistoryPage,
        error,
      }),
      HttpApiEndpoint.post("regenerate", "/:chat/regenerate", { params, success: Copilot.TurnResult, error }),
      HttpApiEndpoint.post("decide", "/:chat/decisions", {
        params,
        payload: Schema.Array(Copilot.Decision),
        success: Copilot.TurnResult,
        error,
      }),
    )
    .prefix("/chats")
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
    .handle("send", ({ params: { chat }, payload: { prompt, id } }) =>
      Effect.flatMap(inChat(chat), (turn) => Copilot.attempt({ ...turn, prompt, turnId: id, once: id !== undefined })),
    )
    .handle("history", ({ params: { chat }, query }) =>
      Effect.flatMap(inChat(chat), ({ conversation }) => Copilot.history({ conversation, ...query })),
    )
    .handle("regenerate", ({ params: { chat } }) =>
      Effect.gen(function* () {
        const turn = yield* inChat(chat)
        const [prompt] = yield* Copilot.rewind(turn)
        return yield* Copilot.attempt({ ...turn, prompt: prompt?.row.text ?? "" })
      }),
    )
    .handle("decide", ({ params: { chat }, payload: decisions }) =>
      Effect.flatMap(inChat(chat), (turn) => Copilot.resume({ ...turn, decisions })),
    ),
)

const SignedInLive = Layer.succeed(SignedIn, {
  bearer: (handler, { credential }) =>
    Redacted.value(credential)
      ? Effect.provideService(handler, Token, credential)
      : Effect.fail(new HttpApiError.Unauthorized()),
})

const port = Config.withDefault(Config.Port("PORT"), 3000)

HttpApiBuilder.layer(Api).pipe(
  Layer.provide(Chats),
  Layer.provide(SignedInLive),
  HttpRouter.serve,
  Layer.provide(Copilot.layer({ shareRuntime: true })),
  Layer.provide(NodeHttpServer.layerConfig(createServer, { port, host: Config.succeed("127.0.0.1") })),
  Layer.launch,
  NodeRuntime.runMain,
)

// What the server and the page share. It imports nothing of Node.
import { Context, Schema } from "effect"
import {
  HttpApi,
  HttpApiEndpoint,
  HttpApiError,
  HttpApiGroup,
  HttpApiMiddleware,
  HttpApiSchema,
  HttpApiSecurity,
} from "effect/http-api"
import { ClusterError, Decision, HistoryPage, TurnEvent } from "openclaw-copilot-effect/schemas"

export class User extends Context.Service<User, string>()("User") {}

export class SignedIn extends HttpApiMiddleware.Service<SignedIn, { provides: User }>()("SignedIn", {
  error: HttpApiError.UnauthorizedNoContent,
  security: { session: HttpApiSecurity.bearer },
}) {}

const params = { chat: Schema.String }
const error = ClusterError.pipe(HttpApiSchema.status(409))
const events = HttpApiSchema.StreamSse({ data: TurnEvent, error: ClusterError })

export const Api = HttpApi.make("support").add(
  HttpApiGroup.make("chats")
    .add(
      HttpApiEndpoint.get("history", "/:chat", { params, success: HistoryPage, error }),
      // The page chooses the turn's id, so a prompt that it sends twice gets one turn.
      HttpApiEndpoint.put("send", "/:chat/turns/:turnId", {
        params: { ...params, turnId: Schema.String },
        payload: Schema.Struct({ prompt: Schema.String }),
        success: events,
      }),
      HttpApiEndpoint.get("follow", "/:chat/turns/:turnId", {
        params: { ...params, turnId: Schema.String },
        success: events,
      }),
      HttpApiEndpoint.post("decide", "/:chat/decisions", { params, payload: Schema.Array(Decision), success: events }),
      HttpApiEndpoint.delete("erase", "/", { error }),
    )
    .prefix("/chats")
    .middleware(SignedIn),
)

import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as FiberSet from "effect/FiberSet"
import * as HttpClientRequest from "effect/http/HttpClientRequest"
import * as Option from "effect/Option"
import * as Record from "effect/Record"
import * as Redacted from "effect/Redacted"
import { type Wire, wirePaths } from "../../domain/account/Endpoint.ts"
import { digest } from "../../domain/digest.ts"
import type { EndpointRefusal } from "../../domain/failure/Failure.ts"
import type { ListedImages } from "../../domain/wire/imageLimits.ts"
import type { Sender } from "../../services/Sender.ts"
import { type GitHubModel, githubModels } from "../sdk/models.ts"
import { asksForChoice, keepChoice, noAutoToken } from "./auto.ts"
import { forward, isBySubAgent, pick, readRefusal, Refusal, send, type Server } from "./forward.ts"
import type { GitHubFetch } from "./githubNetwork.ts"
import { httpClientFrom } from "./httpClientFrom.ts"
import { type Outlet, refuse, responseOutlet } from "./Outlet.ts"

/** What GitHub last answered about an account's models. */
export interface Listing {
  readonly models?: ReadonlyArray<GitHubModel>
  readonly refusal?: EndpointRefusal
}

type Fork = (work: Effect.Effect<void>) => { readonly interruptUnsafe: () => void }

const accountsRemembered = 1000

/** The runtime reads the quota and a limit's kind from the headers. These describe a body that we have unpacked. */
const passedDown = /^(?!content-(length|encoding)$|transfer-encoding$|connection$|keep-alive$)/

const wireAt = ({ pathname }: URL) =>
  (["completions", "responses", "messages"] satisfies Array<Wire>).find((wire) => pathname.endsWith(wirePaths[wire]))

const tokenIn = (headers: Server["headers"]) => headers["authorization"]?.replace(/^\w+ +/, "") ?? ""

/** Carries one runtime's requests to GitHub. Each goes to the URL that the runtime gives, with its headers. */
export const makeGitHubWire = Effect.fnUntraced(function* (fetch: GitHubFetch) {
  const client = httpClientFrom(fetch)
  const forkForAccount = yield* FiberSet.makeRuntime()
  const sessions = new Map<string, { readonly sender: Sender; readonly fork: Fork }>()
  const listings = new Map<string, Listing>()
  const imageLimits = new Map<string, ListedImages>()
  let newest: Listing | undefined

  const serverAt = (url: URL, headers: Server["headers"]): Server => ({
    url,
    client,
    headers,
    passedDown,
    secrets: () => [tokenIn(headers), headers["copilot-session-token"] ?? ""],
    redirectFix: "Check whether a proxy or a sign-in page answers in GitHub's place.",
  })

  const askerOf = ({ headers }: Server) => sessions.get(headers["x-interaction-id"] ?? "")?.sender

  const note = (server: Server, { models, refusal }: Listing) => {
    const { url, headers } = server
    for (const { id, images } of models ?? []) imageLimits.set(id, images)
    // The runtime says only that `auto` is unavailable. After a 404 it asks at another path.
    if (refusal && refusal.statusCode !== 404) askerOf(server)?.onRefusal(refusal)
    if (!url.pathname.endsWith("/models")) return
    if (listings.size >= accountsRemembered) listings.clear()
    // GitHub's words for a policy vary.
    const byPolicy = refusal?.statusCode === 403 && { refusal: { ...refusal, errorCode: "models_forbidden" } }
    listings.set(digest(tokenIn(headers)), (newest = byPolicy || (refusal ? { refusal } : { models: models ?? [] })))
  }

  /** A request that is no model call, such as for the list of models or for `auto`'s choice. */
  const passOn = Effect.fnUntraced(
    function* (server: Server, request: Request, outlet: Outlet) {
      const text = yield* Effect.promise(() => request.text())
      const token = tokenIn(server.headers)
      const auto = asksForChoice(server.url) && askerOf(server)?.auto
      const { models = [] } = listings.get(digest(token)) ?? {}
      const choice = auto && keepChoice(auto, { url: server.url, token, question: text, models })
      const earlier = choice && choice.earlier(yield* Clock.currentTimeMillis)
      if (earlier) return (outlet.start(200, { "content-type": "application/json" }), outlet.end(earlier))

      const bare = text
        ? HttpClientRequest.bodyText(HttpClientRequest.post(server.url), text)
        : HttpClientRequest.get(server.url)
      const answer = yield* send(server, HttpClientRequest.setHeaders(bare, server.headers))
      const refusal = answer.status >= 400 ? yield* readRefusal(server, answer) : undefined
      const body = refusal?.body ?? (yield* answer.text)
      note(server, refusal ? { refusal } : { models: githubModels(body) })
      outlet.start(answer.status, pick(answer.headers, passedDown))
      outlet.end(choice && !refusal ? choice.answerFor(body) : body)
    },
    Effect.scoped,
    (effect, server, _request, outlet) =>
      effect.pipe(
        Effect.catchTag("Refusal", ({ status, message, report }) =>
          Effect.sync(() => (note(server, { refusal: report }), refuse(outlet, status, message))),
        ),
        Effect.onError(() => Effect.sync(outlet.cut)),
        Effect.ignore,
      ),
  )

  const answer = (request: Request, sessionId: string | undefined, outlet: Outlet) => {
    const server = serverAt(new URL(request.url), Object.fromEntries(request.headers))
    const wire = wireAt(server.url)
    if (!wire) return forkForAccount(passOn(server, request, outlet))
    const held = sessions.get(sessionId ?? "")
    if (!held) return refuse(outlet, 403, "No turn holds this session.")
    const call = {
      ...server,
      headers: Record.filter(server.headers, (value) => value !== noAutoToken),
      wire,
      bySubAgent: isBySubAgent(server.headers),
      // VS Code sends GitHub this one.
      longLifeHeaders: {
        "anthropic-beta": [server.headers["anthropic-beta"] ?? [], "extended-cache-ttl-2025-04-11"].flat().join(),
      },
      text: Effect.promise(() => request.text()),
      listed: (model: string) => imageLimits.get(model),
      mayPass: (status: number) => status < 500 && (status !== 401 || "copilot-session-token" in server.headers),
    }
    return held.fork(forward(call, held.sender, outlet))
  }

  return {
    /** For the SDK's `requestHandler`. */
    handle: (
      request: Request,
      { sessionId, signal }: { readonly sessionId?: string; readonly signal: AbortSignal },
    ) => {
      signal.throwIfAborted()
      const outlet = responseOutlet()
      const fiber = answer(request, sessionId, outlet)
      signal.addEventListener("abort", () => outlet.state() === "ended" || fiber?.interruptUnsafe(), { once: true })
      return outlet.response
    },
    /** Lets a session call its model, for the scope. */
    hold: Effect.fnUntraced(function* (sessionId: string, sender: Sender) {
      sessions.set(sessionId, { sender, fork: yield* FiberSet.makeRuntime() })
      yield* Effect.addFinalizer(() => Effect.sync(() => sessions.delete(sessionId)))
    }, Effect.uninterruptible),
    /** With no token it is that of the runtime's own user. */
    listing: (token: Redacted.Redacted | undefined) => (token ? listings.get(digest(Redacted.value(token))) : newest),
    /** The runtime looks the account up by itself, and gives no cause if that fails. This asks again, with no token. */
    whyUnreachable: (url: URL): Effect.Effect<EndpointRefusal | undefined> =>
      send(serverAt(url, {}), HttpClientRequest.get(url)).pipe(
        Effect.match({ onSuccess: () => undefined, onFailure: ({ report }: Refusal) => report }),
        Effect.scoped,
        Effect.timeoutOption("4 seconds"),
        Effect.map(Option.getOrUndefined),
      ),
  }
})

export type GitHubWire = Effect.Success<ReturnType<typeof makeGitHubWire>>

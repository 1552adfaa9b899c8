import * as Schema from "effect/Schema"
import { randomUUID } from "node:crypto"
import { once } from "node:events"
import { createServer, type IncomingMessage, type ServerResponse } from "node:http"
import { json } from "node:stream/consumers"
import { setTimeout as sleep } from "node:timers/promises"
import { accountModels, makePlayer, type ModelRequest, type Player, type Script } from "./Script.ts"
import { wholeCompletion, wireFor } from "./wireReplies.ts"
import { readRequest } from "./wireRequests.ts"

export interface ModelServer extends Omit<Player, "answer"> {
  readonly url: string
  /** Every HTTP request so far, GitHub's account calls included. */
  readonly log: Array<Pick<ModelRequest, "url" | "headers">>
  /** The variables that point a Copilot runtime here instead of at GitHub. */
  readonly environment: Readonly<Record<string, string>>
  readonly close: () => Promise<void>
}

/** A model that the scripted account has besides its own. */
export interface ExtraModel {
  readonly id: string
  readonly contextWindow?: number
  readonly promptLimit?: number
}

const catalogEntry = ({
  id,
  efforts = [],
  contextWindow = 128_000,
  promptLimit = 120_000,
}: ExtraModel & { readonly efforts?: ReadonlyArray<string> }) => ({
  id,
  name: id,
  object: "model",
  model_picker_enabled: true,
  supported_endpoints: ["/chat/completions"],
  capabilities: {
    type: "chat",
    supports: {
      vision: true,
      tool_calls: true,
      streaming: true,
      ...(efforts.length > 0 && { reasoning_effort: efforts }),
    },
    limits: { max_context_window_tokens: contextWindow, max_prompt_tokens: promptLimit, max_output_tokens: 8000 },
  },
})

/** What the runtime asks GitHub before its first model call. */
const accountReply = (path: string, url: string, catalog: ReadonlyArray<object>): object | undefined =>
  ({
    "/copilot_internal/user": {
      login: "scripted",
      copilot_plan: "individual",
      endpoints: { api: url },
    },
    "/models": { data: catalog },
    "/auto": { selected_model: catalog[0], session_token: "scripted", expires_at: 4_000_000_000 },
  })[path]

const sendJson = (response: ServerResponse, status: number, body: object, headers: Record<string, string> = {}) => {
  response.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify(body))
}

const decodeObject = Schema.decodeUnknownSync(Schema.Record({ key: Schema.String, value: Schema.Unknown }))

/** A loopback stand-in for GitHub's API and for any BYOK endpoint. It follows a script and records requests. */
export const startModelServer = async (
  script: Script,
  port = 0,
  extraModels: ReadonlyArray<ExtraModel> = [],
): Promise<ModelServer> => {
  const player = makePlayer(script)
  const catalog = [...accountModels, ...extraModels].map(catalogEntry)
  const log: ModelServer["log"] = []

  const serve = async (request: IncomingMessage, response: ServerResponse) => {
    const { url = "/", headers, method } = request
    log.push({ url, headers })
    const path = new URL(url, "http://localhost").pathname
    const wire = method === "POST" ? wireFor(path) : undefined
    if (!wire) {
      const known = accountReply(path, `http://${headers.host}`, catalog)
      return sendJson(response, known ? 200 : 404, known ?? {})
    }

    const hungUp = new AbortController()
    response.on("close", () => response.writableEnded || hungUp.abort())
    const body = decodeObject(await json(request))
    const read = readRequest(body)
    const reply = await player.answer({ ...read, url, headers, body, signal: hungUp.signal })
    if (reply.error) {
      const { status, code, message = `Scripted failure ${status}`, retryAfterSeconds } = reply.error
      const wait = retryAfterSeconds === undefined ? {} : { "retry-after": String(retryAfterSeconds) }
      return sendJson(response, status, { error: { code, message } }, wait)
    }
    if (body["stream"] !== true) return sendJson(response, 200, wholeCompletion(reply, read.model, randomUUID()))

    const frames = wire(reply, read.model, randomUUID())
    response.writeHead(200, { "content-type": "text/event-stream" }).write(frames.head)
    for (const [index, delta] of reply.deltas.entries()) {
      if (reply.beforeDelta) await reply.beforeDelta(index)
      if (reply.pauseMillis) await sleep(reply.pauseMillis)
      response.write(frames.delta(delta))
    }
    if (reply.ending === "cut") response.write("", () => response.destroy())
    else if (reply.ending !== "hang") response.end(frames.tail)
  }

  const server = createServer((request, response) => {
    serve(request, response).catch((error: unknown) =>
      response.headersSent
        ? response.destroy()
        : sendJson(response, 400, { error: { message: `The script failed: ${String(error)}` } }),
    )
  })
  await once(server.listen(port, "127.0.0.1"), "listening")
  const address = Schema.decodeUnknownSync(Schema.Struct({ port: Schema.Number }))(server.address())
  const url = `http://127.0.0.1:${address.port}`

  return {
    url,
    log,
    requests: player.requests,
    play: player.play,
    environment: { COPILOT_API_URL: url, COPILOT_DEBUG_GITHUB_API_URL: url },
    close: async () => {
      server.close().closeAllConnections()
      await once(server, "close")
    },
  }
}

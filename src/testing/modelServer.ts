import * as Schema from "effect/Schema"
import { randomUUID } from "node:crypto"
import { once } from "node:events"
import { createServer, type IncomingMessage, type ServerResponse } from "node:http"
import { json } from "node:stream/consumers"
import { setTimeout as sleep } from "node:timers/promises"
import { type Bill, makeAccount } from "./account.ts"
import type { ExtraModel } from "./catalog.ts"
import type { Plan } from "./plan.ts"
import { makePlayer, type ModelRequest, type Player, type Script } from "./Script.ts"
import { wireFor } from "./wireReplies.ts"
import { readRequest } from "./wireRequests.ts"

export interface ModelServer extends Omit<Player, "answer"> {
  readonly url: string
  /** Every HTTP request so far, GitHub's account calls included. */
  readonly log: Array<Pick<ModelRequest, "url" | "headers">>
  /** The variables that point a Copilot runtime here instead of at GitHub. */
  readonly environment: Readonly<Record<string, string>>
  /** Gives the account a plan, or takes it away, and clears its bills. With none, it has no quota and bills nothing. */
  readonly bill: (plan: Plan | undefined) => void
  /** The model calls that were answered to their end under this plan. */
  readonly bills: ReadonlyArray<Bill>
  /** Lets time pass for the account's prompt cache. */
  readonly moveClock: (minutes: number) => void
  readonly chooseForAuto: (model: string) => void
  /** Gives the account one more model, unless it has one of that id. */
  readonly addModel: (model: ExtraModel) => void
  readonly close: () => Promise<void>
}

const sendJson = (response: ServerResponse, status: number, body: object, headers: Record<string, string> = {}) => {
  response.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify(body))
}

const decodeObject = Schema.decodeUnknownSync(Schema.Record(Schema.String, Schema.Unknown))

/** A loopback stand-in for GitHub's API and for any BYOK endpoint. It follows a script and records requests. */
export const startModelServer = async (
  script: Script,
  port = 0,
  extraModels: ReadonlyArray<ExtraModel> = [],
): Promise<ModelServer> => {
  const player = makePlayer(script)
  const account = makeAccount(extraModels)
  const log: ModelServer["log"] = []

  const serve = async (request: IncomingMessage, response: ServerResponse) => {
    const { url = "/", headers, method } = request
    log.push({ url, headers })
    const path = new URL(url, "http://localhost").pathname
    const wire = method === "POST" ? wireFor(path) : undefined
    if (!wire) {
      const known = account.answer(path, `http://${headers.host}`)
      return sendJson(response, known ? 200 : 404, known ?? {})
    }

    const hungUp = new AbortController()
    response.on("close", () => response.writableEnded || hungUp.abort())
    const body = decodeObject(await json(request))
    const read = readRequest(body)
    const asked = { ...read, url, headers, body, signal: hungUp.signal }
    const call = account.open(asked)
    if (call?.refusal) {
      const { status, ...error } = call.refusal
      return sendJson(response, status, { error })
    }
    const scripted = await player.answer(asked, call?.tokens)
    const { reply, headers: quota, record } = call?.price(scripted) ?? { reply: scripted }
    if (reply.error) {
      const { status, code, message = `Scripted failure ${status}`, retryAfterSeconds } = reply.error
      const wait = retryAfterSeconds === undefined ? {} : { "retry-after": String(retryAfterSeconds) }
      return sendJson(response, status, { error: { code, message } }, wait)
    }
    if (record) response.on("finish", record)
    const frames = wire(reply, read.model, randomUUID())
    if (body["stream"] !== true) return sendJson(response, 200, frames.whole, quota)

    response.writeHead(200, { "content-type": "text/event-stream", ...quota }).write(frames.head)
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
    bill: account.bill,
    bills: account.bills,
    moveClock: account.moveClock,
    chooseForAuto: account.chooseForAuto,
    addModel: account.addModel,
    environment: { COPILOT_API_URL: url, COPILOT_DEBUG_GITHUB_API_URL: url },
    close: async () => {
      server.close().closeAllConnections()
      await once(server, "close")
    },
  }
}

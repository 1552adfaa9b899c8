import { constVoid } from "effect/Function"
import * as Http from "node:http"
import * as Https from "node:https"
import { pipeline, type Transform } from "node:stream"
import * as Zlib from "node:zlib"
import { Unreachable, unreachable } from "../../domain/failure/network.ts"
import type { Outbound } from "./httpClientFrom.ts"

const decoders: Readonly<Record<string, () => Transform>> = {
  gzip: Zlib.createUnzip,
  "x-gzip": Zlib.createUnzip,
  deflate: Zlib.createUnzip,
  br: Zlib.createBrotliDecompress,
  zstd: Zlib.createZstdDecompress,
}

const toResponse = (answer: Http.IncomingMessage) => {
  const { statusCode: status = 0 } = answer
  // `Response` throws for such a status, or for a body with it.
  if (status < 200 || status > 599 || [204, 205, 304].includes(status)) {
    answer.socket.destroy()
    throw new Unreachable(`it answered with status ${status}, as no model server does`, {
      advice: "Check its address.",
    })
  }
  const headers = Object.entries(answer.headers).map(([name, value]): [string, string] => [name, String(value)])
  const decoder = decoders[answer.headers["content-encoding"]?.toLowerCase() ?? ""]
  // An error of either stream reaches the reader through the last.
  const body = decoder ? pipeline(answer, decoder(), constVoid) : answer
  return new Response(ReadableStream.from(body), { status, headers })
}

/** One request through `agent`, which `fetch` cannot be given. `proxy` is the host of the agent's proxy. */
export const nodeFetch = async (url: URL, { body, ...request }: Outbound, agent: Http.Agent, proxy?: string) => {
  const answer = await new Promise<Http.IncomingMessage>((resolve, reject) => {
    ;(url.protocol === "https:" ? Https : Http)
      .request(url, { ...request, agent }, resolve)
      // Without this listener, Node ends a request that gets status 101 and reports nothing.
      .on("upgrade", resolve)
      .on("error", (error) => reject(error instanceof Unreachable ? error : unreachable(error, proxy)))
      .end(body)
  })
  return toResponse(answer)
}

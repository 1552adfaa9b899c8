import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import * as Stream from "effect/Stream"
import type { ServerResponse } from "node:http"
import type { Wire } from "../../domain/Endpoint.ts"
import { type FailedReply, makeReplyReader } from "../../domain/wire/reply.ts"

/** An event is held in memory until it is whole, and a small gzipped body may unpack to one without end. */
const eventLimitMiB = 32

/** Waits for the socket to drain, so a slow reader slows the endpoint instead of filling our memory. */
export const write = (response: ServerResponse, chunk: Uint8Array | string): Effect.Effect<void> =>
  response.write(chunk)
    ? Effect.void
    : Effect.callback<void>((resume) => void response.once("drain", () => resume(Effect.void)))

/** Passes a streamed reply on to the runtime, mended, until it ends or turns out to be an error. */
export const relay = Effect.fnUntraced(function* <E>(
  wire: Wire,
  body: Stream.Stream<Uint8Array, E>,
  response: ServerResponse,
) {
  const reader = makeReplyReader(wire)
  let heldBytes = 0

  const count = ({ length }: Uint8Array) =>
    (heldBytes += length) > eventLimitMiB * 2 ** 20
      ? Effect.fail<FailedReply>({ body: `An event of the reply is over ${eventLimitMiB} MiB.`, whole: true })
      : Effect.void

  const send = (frames: string) => {
    if (response.writableEnded || !(frames || reader.isDone())) return Effect.void
    heldBytes = 0
    if (!response.headersSent) response.writeHead(200, { "content-type": "text/event-stream" })
    // The rest is still read, so that the connection can serve the next request.
    return reader.isDone() ? Effect.sync(() => void response.end(frames)) : write(response, frames)
  }

  yield* body.pipe(
    Stream.tap(count),
    Stream.decodeText(),
    Stream.splitLines,
    Stream.runForEachArray((lines) =>
      Effect.flatMap(Effect.fromResult(Result.all(lines.map(reader.line))), (frames) => send(frames.join(""))),
    ),
    Effect.catchIf(reader.isDone, () => Effect.void),
  )
  yield* send(yield* Effect.fromResult(reader.end()))
})

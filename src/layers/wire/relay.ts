import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import * as Stream from "effect/Stream"
import type { FailedReply, ReplyReader } from "../../domain/wire/reply.ts"
import type { Outlet } from "./Outlet.ts"

/** An event is held in memory until it is whole, and a small gzipped body may unpack to one without end. */
const eventLimitMiB = 32

/** Passes a streamed reply on to the runtime, mended, until it ends or turns out to be an error. */
export const relay = Effect.fnUntraced(function* <E>(
  reader: ReplyReader,
  body: Stream.Stream<Uint8Array, E>,
  outlet: Outlet,
  headers: Readonly<Record<string, string>>,
) {
  let heldBytes = 0

  const count = ({ length }: Uint8Array) =>
    (heldBytes += length) > eventLimitMiB * 2 ** 20
      ? Effect.fail<FailedReply>({ body: `An event of the reply is over ${eventLimitMiB} MiB.`, whole: true })
      : Effect.void

  const send = (frames: string) => {
    if (outlet.state() === "ended" || !(frames || reader.isDone())) return Effect.void
    heldBytes = 0
    if (outlet.state() === "new") outlet.start(200, { ...headers, "content-type": "text/event-stream" })
    // The rest is still read, so that the connection can serve the next request.
    return reader.isDone() ? Effect.sync(() => outlet.end(frames)) : outlet.write(frames)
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

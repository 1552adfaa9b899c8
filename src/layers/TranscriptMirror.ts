import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { Transcript } from "../services/Transcript.ts"
import { TranscriptMirror } from "../services/TranscriptMirror.ts"

export const layer: Layer.Layer<TranscriptMirror> = Layer.succeed(TranscriptMirror, {
  write: Effect.fn("TranscriptMirror.write")((conversation, group) =>
    Transcript.pipe(
      Effect.flatMap((transcript) => transcript.append(conversation, group)),
      Effect.catchTag("MirrorWriteFailed", (error) =>
        Effect.logWarning(`${error.message.replace(/\.$/, "")}. The rows will be written on the next turn.`).pipe(
          Effect.as(undefined),
        ),
      ),
    ),
  ),
})

import type { CopilotClient } from "@github/copilot-sdk"
import * as Effect from "effect/Effect"
import { Readable } from "node:stream"
import { bounded } from "../../waits/bounded.ts"

/** The stream on which a client hears its runtime. The field is private. */
const inputOf = (client: CopilotClient) => {
  const input: unknown = Reflect.get(client, "cliProcess")?.stdout
  return input instanceof Readable ? input : undefined
}

/**
 * The SDK's reader renews a timer for as long as it lacks the rest of a message, even once the client has stopped.
 * We cannot reach the reader, but it takes this chunk for the rest of any message, which it then drops as malformed.
 */
const restOfMessage = Object.defineProperty(Buffer.alloc(0), "byteLength", { value: Infinity })

/**
 * Gives the effect that stops a client, after which nothing of it keeps our process from exiting.
 * Call it before the client starts, because a start that fails already forgets the stream.
 */
export const makeStop = (client: CopilotClient): Effect.Effect<void> => {
  let input: Readable | undefined
  const rememberInput = () => void (input ??= inputOf(client))
  const forceStop = client.forceStop.bind(client)
  client.forceStop = () => {
    rememberInput()
    return forceStop()
  }

  return Effect.gen(function* () {
    rememberInput()
    yield* bounded(
      Effect.promise(() => client.stop()),
      Effect.promise(forceStop),
      "3 seconds",
    )
    input?.emit("data", restOfMessage)
  })
}

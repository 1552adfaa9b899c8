import * as Effect from "effect/Effect"
import { Refused } from "../host/Host.ts"

/** Limits the wait for GitHub's answer about an account, such as its quota or its models. */
export const withAccountTimeout = Effect.timeoutOrElse({
  duration: "20 seconds",
  orElse: () => new Refused({ message: "GitHub gave no answer in 20 seconds. Check the network, and try again." }),
})

import * as Effect from "effect/Effect"
import { Refused } from "../host/Host.ts"

/** For a question about the account. Someone is waiting, and no model has to think. */
export const inTime = Effect.timeoutFail({
  duration: "20 seconds",
  onTimeout: () => new Refused({ message: "GitHub gave no answer in 20 seconds. Check the network, and try again." }),
})

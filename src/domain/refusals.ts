import * as Data from "effect/Data"

// The ways in which a call is turned away. None of them is a fault of the model, the runtime or a store.

/** The caller must mend its input. Nothing was sent or stored. */
export class InputInvalid extends Data.TaggedError("InputInvalid")<{
  readonly reason: "malformed" | "too-large"
  readonly message: string
}> {}

export const malformed = (message: string): InputInvalid => new InputInvalid({ reason: "malformed", message })

/** What was asked does not fit the conversation as it stands. Nothing has changed. */
export class RequestRefused extends Data.TaggedError("RequestRefused")<{
  readonly reason: "not-pending" | "no-such-entry" | "exists"
  readonly message: string
}> {}

/** A call has waited too long for its place, or could never have got one. */
export class WaitRefused extends Data.TaggedError("WaitRefused")<{
  readonly reason: "conversation-busy" | "runtimes-busy" | "sessions-busy" | "circular" | "too-deep"
  readonly message: string
}> {}

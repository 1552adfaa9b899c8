import * as Schema from "effect/Schema"

// The ways in which a call is turned away. None of them is a fault of the model, the runtime or a store.

/** The caller must mend its input. Nothing was sent or stored. */
export class InputInvalid extends Schema.TaggedError<InputInvalid>()("InputInvalid", {
  reason: Schema.Literals(["malformed", "too-large"]),
  message: Schema.String,
}) {}

export const malformed = (message: string): InputInvalid => new InputInvalid({ reason: "malformed", message })

/** What was asked does not fit the conversation as it stands. Nothing has changed. */
export class RequestRefused extends Schema.TaggedError<RequestRefused>()("RequestRefused", {
  reason: Schema.Literals(["not-pending", "no-such-entry", "exists", "not-allowed"]),
  message: Schema.String,
}) {}

/** A call has waited too long for its place, or could never have got one. */
export class WaitRefused extends Schema.TaggedError<WaitRefused>()("WaitRefused", {
  reason: Schema.Literals(["conversation-busy", "runtimes-busy", "sessions-busy", "circular", "too-deep"]),
  message: Schema.String,
}) {}

/** There is no credential that could pay. */
export class AuthIncomplete extends Schema.TaggedError<AuthIncomplete>()("AuthIncomplete", {
  reason: Schema.Literals(["unusable", "signed-out"]),
  message: Schema.String,
}) {}

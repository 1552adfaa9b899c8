import type * as Effect from "effect/Effect"
import type { EndpointRefusal } from "../domain/Failure.ts"
import type { MendedCall, ModelRequest } from "../domain/wire/mender.ts"

/** The session whose model calls pass the wire. */
export interface Sender {
  readonly begin: (request: ModelRequest, url: URL) => Effect.Effect<MendedCall>
  /** Undefined once a later request has been accepted. */
  readonly onRefusal: (refusal: EndpointRefusal | undefined) => void
  /** The server has sent something. The runtime reports no keep-alive. */
  readonly onBytes: () => void
}

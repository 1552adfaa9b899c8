import type * as Effect from "effect/Effect"
import type { EndpointRefusal } from "../domain/failure/Failure.ts"
import type { CachedCall } from "../domain/wire/cached.ts"
import type { ModelRequest } from "../domain/wire/mender.ts"

/** What a conversation remembers of `auto`. */
export interface AutoMemory {
  /** GitHub's last answer, which holds a token, and the digest of the account and the tier that it is for. */
  answer?: { readonly text: string; readonly asker: string } | undefined
  /** The model has refused a call, so `auto` may choose another. */
  isReleased?: boolean | undefined
}

/** The session whose model calls pass the wire. */
export interface Sender {
  readonly begin: (request: ModelRequest, url: URL) => Effect.Effect<CachedCall>
  /** Undefined once a later request has been accepted. */
  readonly onRefusal: (refusal: EndpointRefusal | undefined) => void
  /** The server has sent something. The runtime reports no keep-alive. */
  readonly onBytes: () => void
  /** With `kept`, the cache of that model is warm, and `auto` must stay with it. */
  readonly auto: { readonly kept: string | undefined; readonly memory: AutoMemory }
}

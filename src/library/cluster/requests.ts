import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { InputInvalid, malformed } from "../../domain/failure/refusals.ts"
import { raiseRowLimit } from "../../layers/sql/statements.ts"
import { flawInIds } from "../admit.ts"
import { describeIssues } from "../issues.ts"
import { largestMessageBytes } from "./protocol.ts"

// What a client refuses before it stores a request.

type Ids = Partial<Record<"turnId" | "user" | "steerId", string | undefined>>

/** A field such as `credential` is refused. To drop it would run the turn on another account than the caller meant. */
export const checked = <A extends Ids & { readonly conversation: string }, I>(schema: Schema.Codec<A, I>, input: A) =>
  Schema.decodeEffect(Schema.toType(schema))(input, { onExcessProperty: "error" }).pipe(
    Effect.mapError((error) =>
      malformed(`Mend the request: ${describeIssues(error)}. All else is set on the runner's agent.`),
    ),
    Effect.tap(({ turnId, user, steerId }) => flawInIds({ turnId, user, steerId }) ?? Effect.void),
  )

/** Is left for a message's other fields, and for a row's other columns. */
const envelopeBytes = 2048

/** A stored request that a runner cannot read would hold up all of that runner's other requests. */
export const tooLargeToRead = (input: object, rowLimit: number): InputInvalid | undefined => {
  const bytes = Buffer.byteLength(JSON.stringify(input)) + envelopeBytes
  const refusal = (message: string) => new InputInvalid({ reason: "too-large", message })
  if (bytes >= largestMessageBytes)
    return refusal(`The request is over ${largestMessageBytes / 2 ** 20} MiB. Send less.`)
  return bytes < rowLimit
    ? undefined
    : refusal(`The request is larger than the database's client may read. ${raiseRowLimit}`)
}

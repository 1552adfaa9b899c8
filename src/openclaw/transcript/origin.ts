import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { shortDigest } from "../../domain/digest.ts"
import { type AssistantRow, Origin } from "../../domain/Row.ts"

// A reply's origin is stored in a field of its message. The seal shows whether the host has changed either since.

const Sealed = Schema.fromJsonString(Schema.Struct({ v: Schema.Literal(1), seal: Schema.String, origin: Origin }))
const decode = Schema.decodeUnknownOption(Sealed)

const sealOf = ({ text, toolCalls }: AssistantRow, { model, opaque, text: written }: Origin) =>
  shortDigest(
    text,
    toolCalls.map(({ id, name, arguments: given }) => [id, name, given]),
    model,
    opaque,
    written,
  )

export const sealed = (row: AssistantRow, origin: Origin): string =>
  JSON.stringify({ v: 1, seal: sealOf(row, origin), origin })

export const withOriginIn = (row: AssistantRow, stored: unknown): AssistantRow => {
  const { seal, origin } = Option.getOrUndefined(decode(stored)) ?? {}
  return origin && seal === sealOf(row, origin) ? { ...row, origin } : row
}

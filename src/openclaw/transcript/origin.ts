import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import { shortDigest } from "../../domain/digest.ts"
import { type AssistantRow, Origin } from "../../domain/history/Row.ts"

// A reply's origin is stored in a field of its message. The seal shows whether the host has changed either since.

/** The host spares a provider's ciphertext in its own fields, and in ours takes it for a key. So that is stored in hex. */
const isCiphertext = (name: string, value: unknown): value is string =>
  /^(reasoningOpaque|encrypted_?content|signature|data|id)$/i.test(name) &&
  typeof value === "string" &&
  /^[\w+/=-]*$/.test(value)

const inHex = (name: string, value: unknown) =>
  isCiphertext(name, value) ? { $hex: Buffer.from(value).toString("hex") } : value

const fromHex = (_: string, value: unknown) =>
  Predicate.hasProperty(value, "$hex") ? Buffer.from(String(value.$hex), "hex").toString() : value

const Sealed = Schema.Struct({ v: Schema.Literal(1), seal: Schema.String, origin: Origin })
const decode = Schema.decodeUnknownOption(Schema.fromJsonString(Sealed, { reviver: fromHex }))

const sealOf = ({ text, toolCalls }: AssistantRow, { model, opaque, text: written }: Origin) =>
  shortDigest(
    text,
    toolCalls.map(({ id, name, arguments: given }) => [id, name, given]),
    model,
    opaque,
    written,
  )

export const sealed = (row: AssistantRow, origin: Origin): string =>
  JSON.stringify({ v: 1, seal: sealOf(row, origin), origin }, inHex)

export const withOriginIn = (row: AssistantRow, stored: unknown): AssistantRow => {
  if (stored === undefined) return row
  const { seal, origin } = Option.getOrUndefined(decode(stored)) ?? {}
  return origin && seal === sealOf(row, origin) ? { ...row, origin } : row
}

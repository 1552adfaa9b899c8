import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import { secrets } from "./openclaw.ts"
import type { OpenClawConfig } from "./types.ts"

/*
 * Secrets in what tools take and give. OpenClaw 2026.9.6 masks a result and spares source code. Later hosts have only
 * their redactor for logs, which makes `token = ***)` of `token = getToken(user)`. So there each such name is parted
 * from its `=` or `:` while that redactor runs, which leaves it the forms that are a credential wherever they stand.
 */

const parting = "␟"

const assignedName = /(?<![\w-])[\w-]+(?=(["']?\s*[=:]\s*))/g
const soundsSecret =
  /(key|token|secret|pass(wd|word|phrase)?|jwt|credential|authorization|cookie|material|value|input)$/i
/** Flags, headers and the fields of AWS and of payments. */
const holdsCredential = /^--|(^|-)(api-?key|authorization)$|^x-|secret_?-?access|payment/i
const expressions = [
  /** A call, or a member. A key is longer than a name, has digits, and is quoted in code. */
  /^[A-Za-z_$][\w$.]*\(/,
  /^[A-Za-z_$]{1,24}(\??\.[A-Za-z_$]{1,24})+(?![\w.-])/,
  /** A type, or a value with fields of its own. */
  /^(string(?! *[\w-])|\{|[\w-]+:\s)/,
  /** A template, or a scheme to which the token is still to be added. */
  /^(`[^`\n]*\$\{|f["'][^"'\n]*\{|(["'])(\w+ )?\2)/,
]

const firstOfForm = /^[^&\s]+&[\w.-]+=/

const isInCode = (name: string, value: string) =>
  holdsCredential.test(name)
    ? !name.includes("-") && expressions.some((form) => form.test(value))
    : !firstOfForm.test(value)

const parted = (text: string) =>
  text.replace(assignedName, (name: string, separator: string, at: number) => {
    const from = at + name.length + separator.length
    return soundsSecret.test(name) && isInCode(name, text.slice(from, from + 4096)) ? name + parting : name
  })

/** The redactor for logs may take the word `Bearer` for a name's value, mask that, and then miss the token. */
const bearer = /\bBearer\s+([\w.~+/=-]{18,})/g

/** With these, the host masks its registered secrets, what it finds in URLs and headers, and no assignment. */
const surePatternsOf = (config: OpenClawConfig | undefined) => ({
  mode: "tools" as const,
  patterns: [...(config?.logging?.redactPatterns ?? []), bearer],
})

const maskSparingCode = (config: OpenClawConfig | undefined, text: string) => {
  const sure = secrets.maskByPatterns(text, surePatternsOf(config))
  const spared = parted(sure)
  const masked = secrets.maskForLog(spared)
  return masked === spared ? sure : masked.replaceAll(parting, "")
}

/**
 * Text that the model is to read. Many tools answer in JSON, where a key that starts a line comes right after the `n`
 * of `\n`, and matches no pattern. So the text is masked again, with a line break after each such escape meanwhile.
 */
export const maskText = (config: OpenClawConfig | undefined, text: string): string => {
  const mask = (each: string) => String(secrets.maskResult?.(each) ?? maskSparingCode(config, each))
  const masked = mask(text)
  const broken = masked.replace(/\\[nrt]/g, "$&\n")
  return broken === masked ? masked : mask(broken).replace(/(\\[nrt])\n/g, "$1")
}

/** An error's `code` is masked only if it is text, and may then be one for signing in. */
const isSecretField = (key: string) => key !== "code" && secrets.maskField(key, "0") !== "0"

const mapStrings = (value: unknown, map: (key: string, text: string) => string): unknown => {
  const walk = (key: string, each: unknown, above: ReadonlyArray<unknown>): unknown => {
    if (typeof each === "string") return map(key, each)
    if (typeof each === "number") return isSecretField(key) ? "***" : each
    if (!Predicate.isObjectKeyword(each) || each instanceof Date) return each
    if (above.includes(each)) return "[Circular]"
    if (Array.isArray(each)) return each.map((item) => walk(key, item, [...above, each]))
    return Predicate.isObject(each) ? Record.map(each, (item, name) => walk(name, item, [...above, each])) : each
  }
  return walk("", value, [])
}

/** For what people are shown and no model reads again, such as a call's arguments. It masks all that a log would. */
export const maskAll = (value: unknown): unknown => mapStrings(value, (key, text) => secrets.maskField(key, text))

/** Whether the host would mask nothing in `text` as a result, and nothing in `fields` as a log. */
export const masksNothingIn = (config: OpenClawConfig | undefined, text: string, fields: unknown): boolean =>
  maskText(config, text) === text && JSON.stringify(maskAll(fields)) === JSON.stringify(fields)

/** What clients are shown of a text in a result. */
const shownChars = 8000

const withoutImage = (part: unknown) => {
  if (!Predicate.isObject(part) || part["type"] !== "image" || typeof part["data"] !== "string") return part
  const { data, ...rest } = part
  return { ...rest, bytes: Buffer.byteLength(data, "base64"), omitted: true }
}

const cutShort = (part: unknown) =>
  Predicate.isObject(part) && typeof part["text"] === "string" && part["text"].length > shownChars
    ? { ...part, text: `${part["text"].slice(0, shownChars).toWellFormed()}\n…(truncated)…` }
    : part

const mapContent = (result: unknown, map: (part: unknown) => unknown) =>
  Predicate.isObject(result) && Array.isArray(result["content"])
    ? { ...result, content: result["content"].map(map) }
    : result

/** A result as others may be shown it: with its secrets masked, its texts cut short and its images left out. */
export const maskResult = (config: OpenClawConfig | undefined, result: unknown): unknown => {
  if (secrets.maskResult) return secrets.maskResult(result)
  const mask = (key: string, text: string) => secrets.maskField(key, maskText(config, text), surePatternsOf(config))
  // The cut comes last, because half a secret matches no pattern.
  return mapContent(mapStrings(mapContent(result, withoutImage), mask), cutShort)
}

import * as Redacted from "effect/Redacted"

// Servers quote a bad key in their errors, in whatever encoding it had on its way through them.

/** A shorter value is no secret, and to blank it out would only garble the words around it. */
const shortestSecret = 6

/** A secret is looked for in pieces of this length, so a quote that is cut short is found too. */
const pieceLength = 10

const entities: Readonly<Record<string, string>> = { "&": "amp", "<": "lt", ">": "gt", '"': "quot", "'": "apos" }

/** A character as itself, or escaped for JSON, a URL or HTML, once or several times over. */
const anyForm = (character: string) => {
  const code = character.codePointAt(0) ?? 0
  const hex = code.toString(16)
  const backslashes = String.raw`(?:\\|%5c)`
  const percent = [...Buffer.from(character)].map((byte) => `%(?:25){0,2}${byte.toString(16).padStart(2, "0")}`)
  const itself = [RegExp.escape(character), percent.join(""), `&(?:amp;)?(?:#0*${code}|#x0*${hex});`]
  if (character in entities) itself.push(`&(?:amp;)?${entities[character]};`)
  if (character === " ") itself.push(String.raw`\+`)
  const escapes = /[\w-]/.test(character) ? "" : `${backslashes}{0,7}`
  return `(?:${backslashes}{1,4}(?:u00|u|x)0*${hex}|${escapes}(?:${itself.join("|")}))`
}

/** In base64 the text depends on where in a group of three bytes the secret starts, and its ends on its neighbours. */
const recoded = (secret: string) => {
  const bytes = Buffer.from(secret)
  const whole = [0, 1, 2].map((start) => bytes.subarray(start, bytes.length - ((bytes.length - start) % 3)))
  return [
    bytes.toString("hex"),
    ...whole.flatMap((groups) => [groups.toString("base64"), groups.toString("base64url")]),
  ]
}

const piecesOf = (text: string, step: number) =>
  Array.from({ length: Math.max(0, Math.ceil((text.length - pieceLength) / step)) + 1 }, (_, index) =>
    text.slice(0, pieceLength + index * step).slice(-pieceLength),
  )

export const scrub = (secrets: ReadonlyArray<string>, text: string): string => {
  const pieces = new Set(
    secrets
      .filter(({ length }) => length >= shortestSecret)
      .flatMap((secret) => [...piecesOf(secret, 2), ...recoded(secret).flatMap((form) => piecesOf(form, pieceLength))])
      .filter(({ length }) => length >= shortestSecret),
  )
  const found = [...pieces]
    .flatMap((piece) => [...text.matchAll(new RegExp(Array.from(piece, anyForm).join(""), "gi"))])
    .toSorted((a, b) => a.index - b.index)

  let [clean, done] = ["", 0]
  for (const { index, 0: match } of found) {
    if (index > done || clean === "") clean += `${text.slice(done, index)}<redacted>`
    done = Math.max(done, index + match.length)
  }
  return clean + text.slice(done)
}

/** The runtime passes on what GitHub, or a company's proxy, says in an error. */
export const withoutToken = (token: Redacted.Redacted | undefined, text: string): string =>
  token ? scrub([Redacted.value(token)], text) : text

import * as Option from "effect/Option"
import { parseJson } from "../json/parseJson.ts"

const token = /\s+|"(?:[^"\\\n]|\\.)*"|[-+.\deE]+|true|false|null|[[\]{},:]/y

/** Where the JSON that opens at `start` ends, or where the text stops being JSON. */
const scan = (text: string, start: number) => {
  let [depth, at] = [0, start]
  do {
    token.lastIndex = at
    const [found] = token.exec(text) ?? []
    if (found === undefined) break
    at += found.length
    depth += Number(found === "{" || found === "[") - Number(found === "}" || found === "]")
  } while (depth > 0)
  return at
}

/** The outermost objects and arrays. A part of a broken one is no answer, so it is passed over with it. */
const valuesIn = (text: string) => {
  const values: Array<unknown> = []
  // `[ ]` is a checkbox in Markdown.
  const opening = /\[(?! \])|\{\s*(?:\}|"(?:[^"\\\n]|\\.)*"\s*:)/g
  for (let found = opening.exec(text); found; found = opening.exec(text)) {
    opening.lastIndex = scan(text, found.index)
    values.push(...Option.toArray(parseJson(text.slice(found.index, opening.lastIndex))))
  }
  return values
}

const fence = /^[ \t]*(`{3,})[ \t]*([^\s`]*)[^\n`]*\n([^]*?)^[ \t]*\1`*[ \t]*\r?$/gm

/** The JSON values that a reply may mean as its answer, likeliest first. A model ends with its answer. */
export const jsonIn = (reply: string): Array<unknown> => {
  const whole = parseJson(reply.trim())
  if (Option.isSome(whole)) return [whole.value]
  const blocks = [...reply.matchAll(fence)].map(([, , language = "", body = ""]) => ({ language, body })).toReversed()
  const inBlocks = (wanted: RegExp) =>
    blocks.flatMap(({ language, body }) => (wanted.test(language) ? Option.toArray(parseJson(body)) : []))
  const meant = [...inBlocks(/^(json\w*)?$/i), ...valuesIn(reply.replace(fence, "")).toReversed()]
  return meant.length > 0 ? meant : inBlocks(/^/)
}

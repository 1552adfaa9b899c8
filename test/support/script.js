// Short ways to write a script, and to read what the model was sent.

export const call = (name, args = {}) => ({ toolCalls: [{ name, arguments: args }] })

/** A call to one of the tools that OpenClaw keeps behind tool search. */
export const hiddenCall = (id, args = {}) => call("tool_call", { id, args })

export const conversationIn = (request) => request.messages.map(({ text }) => text).join("\n")

export const everythingIn = (request) => `${request.system}\n${conversationIn(request)}`

export const toolResultsIn = (request) => request.messages.filter(({ role }) => role === "tool").map(({ text }) => text)

export const isSummaryRequest = ({ last }) => /detailed summary/i.test(last)

const withoutMarkers = (name, value) => (name === "cache_control" ? undefined : value)

const withoutTail = (message) => {
  const { content } = message
  const bare = (text) => text.replace(/(\n\n)?<turn_context>\n[^]*<\/turn_context>$/, "")
  const rest = Array.isArray(content) ? content.filter(({ text }) => !text || bare(text)) : content && bare(content)
  return content?.length && !rest.length ? [] : { ...message, content: rest }
}

/** A request's history as the bytes that went out, without cache marks. Anthropic's wire joins a role's messages. */
export const bytesOf = ({ body, messages, url }) =>
  (body.messages ?? body.input ?? messages)
    .flatMap(withoutTail)
    .flatMap((message) =>
      url.includes("/messages") && Array.isArray(message.content)
        ? message.content.map((block) => [message.role, block])
        : [message],
    )
    .map((message) => JSON.stringify(message, withoutMarkers))

/** A change of one of these voids Claude's cache of the messages. */
const voiding = ({ body, url }) =>
  url.includes("/messages") ? [body.tool_choice, body.thinking, body.output_config] : []

/** The share of `before` that `after` starts with, and that a provider could so serve from its cache. */
export const sharedPrefix = (before, after) => {
  const [a, b] = [before, after].map(
    (request) =>
      JSON.stringify([request.body.tools, request.system, ...voiding(request)], withoutMarkers) +
      bytesOf(request).join(),
  )
  let same = 0
  while (same < a.length && a[same] === b[same]) same++
  return same / a.length
}

export const occurrences = (text, part) => text.split(part).length - 1

const words = "which would never matter until morning because people often forget about small things".split(" ")

/** Plain English of about a token a word, and six bytes a token. */
export const prose = (count, seed = 0) =>
  Array.from({ length: count }, (_, index) => words[(index * (seed + 1) + (index >> 3)) % words.length]).join(" ")

// Short ways to write a script, and to read what the model was sent.

export const call = (name, args = {}) => ({ toolCalls: [{ name, arguments: args }] })

/** A call to one of the tools that OpenClaw keeps behind tool search. */
export const hiddenCall = (id, args = {}) => call("tool_call", { id, args })

export const conversationIn = (request) => request.messages.map(({ text }) => text).join("\n")

export const everythingIn = (request) => `${request.system}\n${conversationIn(request)}`

export const toolResultsIn = (request) => request.messages.filter(({ role }) => role === "tool").map(({ text }) => text)

/** A rebuilt session is told the past as one quoted message, and a session that goes on has it as its own. */
export const wasRebuilt = (request) => request.messages.length === 1

export const occurrences = (text, part) => text.split(part).length - 1

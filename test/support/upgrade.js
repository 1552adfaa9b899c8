// The app whose files and databases are in `test/fixtures/0.2.0`.
import * as Effect from "effect/Effect"
import { readFileSync } from "node:fs"
import { createRequire } from "node:module"
import { join } from "node:path"
import { plainTool, user } from "./core.js"
import { root } from "./system.js"

export const fixture = (path) => join(root, "test/fixtures/0.2.0", path)

export const recorded = (path) => JSON.parse(readFileSync(fixture(path), "utf8"))

/** A value as a recording has it: without classes, and without the fields that are undefined. */
export const asJson = (value) => JSON.parse(JSON.stringify(value))

/** A request's messages, without the time and the words about images that the runtime adds. */
export const messagesIn = ({ messages }) =>
  messages.map(({ role, text, toolCalls, images }) =>
    [
      `${role}:`,
      text.replace(/<(current_datetime|system_reminder)>[^]*?<\/\1>|Attached image/g, "").trim(),
      ...toolCalls.map((name) => `[${name}]`),
      ...Array(images).fill("[image]"),
    ]
      .filter(Boolean)
      .join(" "),
  )

/** Each call is noted in `runs`. */
export const toolsNoting = (runs) =>
  ["look", "book"].map((name) =>
    plainTool(
      name,
      ({ arguments: { city } }) => Effect.sync(() => (runs.push(`${name} ${city}`), `${name} ${city}: done`)),
      { needsApproval: name === "book" },
    ),
  )

const accounts = {
  ann: { credential: user("made-up") },
  lost: { endpoint: { api: "openai-completions", baseUrl: "no address" } },
}

/** The cluster's agent "travel". */
export const travelAgent = (runs) => ({
  model: "scripted",
  instructions: "You book trips.",
  tools: toolsNoting(runs),
  maxSteps: 3,
  account: (turn) => Effect.succeed(accounts[turn.user]),
  onEvent: ({ delta }) => (delta === "Crash." ? Effect.die(new Error("The listener broke.")) : Effect.void),
})

export const textsOf = ({ entries }) => entries.map(({ row }) => row.text)

/** Loads a package that OpenClaw depends on. */
export const fromOpenClaw = createRequire(join(root, "test/host/openclaw/package.json"))

// The docs' pages as programs, and a model that plays along with any of them.
import { globSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { root } from "../support/system.js"

/** A page's snippets are one module: a later one may use what an earlier one defines. */
export const pages = globSync("docs/**/*.md", { cwd: root }).flatMap((path) => {
  const blocks = [...readFileSync(join(root, path), "utf8").matchAll(/```ts\n([^]*?)```/g)].map(([, code]) => code)
  return blocks.length > 0
    ? { path, name: path.replace(/\.md$/, "").replaceAll("/", "-"), code: blocks.join("\n") }
    : []
})

/** Puts the test's own in the place of each server, address, port and folder that a page makes up. */
export const onThisMachine = (code, { modelUrl, port, folder }) =>
  code
    .replaceAll(/baseUrl: "[^"]*"/g, `baseUrl: "${modelUrl}", allowPrivateNetwork: true`)
    .replaceAll(/\b\d+(\.\d+){3}\b/g, "127.0.0.1")
    .replaceAll(/\bport: \d+/g, `port: ${port}`)
    .replaceAll(/"\/(srv|var)\/[^"]*"/g, JSON.stringify(folder))

/** The constants that a page defines and never uses. All others run as a part of these, or when the page loads. */
export const unusedIn = (code) => {
  const words = code.replaceAll(/"[^"\n]*"|\/\/.*/g, "").match(/(?<![\w.])\w+|(?<=\.{3})\w+/g)
  const defined = [...code.matchAll(/^(?:export )?const (\w+)/gm)].map(([, name]) => name)
  return defined.filter((name) => words.indexOf(name) === words.lastIndexOf(name))
}

const sample = "sample"

/** The page, and after it code that runs each of those, and prints its name. A function is given a text for each argument. */
export const programOf = (code) => {
  const conversations = [...code.matchAll(/conversation: "([^"]*)"/g)].map(([, id]) => id)
  return `${code}
    {
      const { Effect, Layer, Stream } = await import("effect")
      const { attempt, layer } = await import("openclaw-copilot-effect")
      const effectOf = (value) => {
        if (Effect.isEffect(value)) return Effect.provide(value, layer({ copilotHome: "chats" }))
        if (Stream.isStream(value)) return effectOf(Stream.runDrain(value))
        if (Layer.isLayer(value)) return Effect.provide(attempt({ conversation: "layer", prompt: "Hello" }), value)
        return effectOf(value(...Array(value.length).fill("${sample}"))).pipe(
          Effect.catchIf(({ reason }) => reason === "no-such-entry", () => Effect.void),
        )
      }
      const unused = Object.entries({ ${unusedIn(code).join(", ")} })
      // A page may take it that its conversation has begun.
      for (const conversation of unused.length > 0 ? ${JSON.stringify(conversations)} : [])
        await Effect.runPromise(effectOf(attempt({ conversation, prompt: "Hello" })))
      for (const [name, value] of unused) {
        await Effect.runPromise(effectOf(value))
        console.log("Ran " + name)
      }
      // A server runs until it is told to stop.
      if (${code.includes("runMain")}) process.kill(process.pid, "SIGTERM")
    }`
}

const valueOf = ({ type, enum: choices, properties = {}, required = [] }) =>
  choices?.[0] ??
  { string: sample, integer: 7, number: 7, boolean: true, array: [] }[type] ??
  Object.fromEntries(required.map((key) => [key, valueOf(properties[key])]))

/** Calls the first tool that it is offered. Then it replies, with JSON that fits if it was asked for some. */
export const playAlong = ({ body, messages, tools: [tool], last }) => {
  if (tool && messages.at(-1).role === "user")
    return { toolCalls: [{ id: sample, name: tool, arguments: valueOf(body.tools[0].function.parameters) }] }
  const [, schema] = /fits this JSON Schema:\n(.*)/.exec(last) ?? []
  return schema ? JSON.stringify(valueOf(JSON.parse(schema))) : "ok"
}

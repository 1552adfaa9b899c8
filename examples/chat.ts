// A chat in the terminal. Ctrl-C stops a reply; at the prompt it ends the program.
import { Effect, Stream } from "effect"
import { once } from "node:events"
import { createInterface } from "node:readline"
import * as Copilot from "openclaw-copilot-effect"

const terminal = createInterface({ input: process.stdin, output: process.stdout })
terminal.on("SIGINT", () => process.emit("SIGINT"))
const lines = terminal[Symbol.asyncIterator]()

const print = (text: string) => Effect.sync(() => process.stdout.write(text))
const ctrlC = Effect.promise((signal) => once(process, "SIGINT", { signal }))

const ask = print("> ").pipe(
  Effect.andThen(Effect.promise(() => lines.next())),
  Effect.map(({ done, value }) => (done ? undefined : value)),
  Effect.raceFirst(Effect.as(ctrlC, undefined)),
)

const reply = (prompt: string) =>
  Copilot.stream({ conversation: "terminal", prompt }).pipe(
    Stream.runForEach((event) => {
      if (event._tag === "TextDelta") return print(event.delta)
      return event._tag === "TextReplaced" ? print(`\n${event.text}`) : Effect.void
    }),
    // The loser of a race is interrupted, and that is all it takes to abort a turn.
    Effect.raceFirst(Effect.andThen(ctrlC, print(" [stopped]"))),
    Effect.catch((error) => print(error.message)),
    Effect.andThen(print("\n")),
  )

const chat = Effect.gen(function* () {
  for (let line = yield* ask; line !== undefined; line = yield* ask) if (line.trim()) yield* reply(line)
})

await Effect.runPromise(Effect.provide(chat, Copilot.layer({ copilotHome: "chats" }))).finally(() => terminal.close())

// A code-review bot. It reads a folder with Copilot's own tools, may change nothing, and gives a typed verdict.
//   node review.ts FOLDER
import { Console, Effect, Schema } from "effect"
import { resolve } from "node:path"
import * as Copilot from "openclaw-copilot-effect"

const Verdict = Schema.Struct({
  approve: Schema.Boolean,
  findings: Schema.Array(Schema.Struct({ file: Schema.String, line: Schema.Int, problem: Schema.String })),
})

const review = Copilot.answer(Verdict, {
  prompt: "Review this code against the team's rules.",
  workingDirectory: process.argv[2],
  builtinTools: ["view", "grep", "glob"],
  repositoryInstructions: true,
  mcpServers: { team: { command: process.execPath, args: [resolve(import.meta.dirname, "rules-server.ts")] } },
  permissions: { read: ["."], mcpServers: ["team"] },
  repairs: 2,
})

await review.pipe(
  Effect.flatMap((verdict) => Console.log(JSON.stringify(verdict))),
  Effect.provide(Copilot.layer()),
  Effect.runPromise,
)

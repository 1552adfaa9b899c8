// A code-review bot. It reads a folder with Copilot's own tools, may change nothing, and gives a typed verdict.
//   node review.ts FOLDER
import { Console, Effect, Schema } from "effect"
import { existsSync, realpathSync } from "node:fs"
import { resolve, sep } from "node:path"
import * as Copilot from "openclaw-copilot-effect"

const folder = realpathSync(process.argv[2] ?? ".")
// A link in the folder may point out of it.
const isInside = (path: string) => existsSync(path) && (realpathSync(path) + sep).startsWith(folder + sep)

const Verdict = Schema.Struct({
  approve: Schema.Boolean,
  findings: Schema.Array(Schema.Struct({ file: Schema.String, line: Schema.Int, problem: Schema.String })),
})

const review = Copilot.answer(Verdict, {
  prompt: "Review this code against the team's rules.",
  workingDirectory: folder,
  builtinTools: ["view", "grep", "glob"],
  repositoryInstructions: true,
  mcpServers: { team: { command: process.execPath, args: [resolve(import.meta.dirname, "rules-server.ts")] } },
  permissionPolicy: (request) =>
    request.kind === "mcp" || (request.kind === "read" && isInside(resolve(folder, request.path)))
      ? { kind: "approve-once" }
      : { kind: "reject", feedback: "This review may only read its folder." },
  repairs: 2,
})

await review.pipe(
  Effect.flatMap((verdict) => Console.log(JSON.stringify(verdict))),
  Effect.provide(Copilot.layer()),
  Effect.runPromise,
)

// A bot that fixes failing tests. Its file tools stay in its folder, and it may run the tests and little else.
//   node fix-tests.ts FOLDER ["TEST COMMAND"]
import { Effect, Stream } from "effect"
import * as Copilot from "openclaw-copilot-effect"

const [folder = ".", tests = "npm test"] = process.argv.slice(2)

const fixing = Copilot.stream({
  prompt: `Run \`${tests}\`, and fix the code until it passes. Do not weaken a test.`,
  workingDirectory: folder,
  builtinTools: ["view", "grep", "glob", "create", "edit", "bash"],
  repositoryInstructions: true,
  permissions: { write: ["."], commands: [tests, "git status"] },
  env: { CI: "1" },
  maxCreditsPerTurn: 200,
})

const lineFor = (event: Copilot.TurnEvent) => {
  if (event._tag === "ToolStarted") return `> ${event.call.name} ${JSON.stringify(event.call.arguments)}\n`
  if (event._tag === "ToolProgressed") return event.text
  if (event._tag !== "Finished") return ""
  const { text, changedFiles = [], stoppedCommands = [] } = event.result
  const lines = [...changedFiles.map((file) => `Changed: ${file}`), ...stoppedCommands.map((it) => `Stopped: ${it}`)]
  return `${[text, ...lines].join("\n")}\n`
}

await fixing.pipe(
  Stream.runForEach((event) => Effect.sync(() => process.stdout.write(lineFor(event)))),
  Effect.provide(Copilot.layer()),
  Effect.runPromise,
)

import * as Effect from "effect/Effect"
import { rm } from "node:fs/promises"
import type { OpenConversation } from "../../conversation/Conversation.ts"
import { type Access, accessOf } from "../../domain/agent/Access.ts"
import { agentOf } from "../../domain/agent/Agent.ts"
import { outputFolderOf } from "../../domain/agent/output.ts"
import { addWork, type ToolCall } from "../../domain/history/Row.ts"
import type { ToolRules } from "../../domain/turn/OpenCalls.ts"
import type { TurnInput } from "../TurnInput.ts"
import { watchFiles } from "./changes.ts"
import { git } from "./git.ts"
import { makeRules } from "./rules.ts"

/** What a turn knows of Copilot's own tools: what they may do, and what they have done. Undefined if it has none. */
export const openAgent = Effect.fnUntraced(function* <R>(input: TurnInput<R>, { ref }: OpenConversation) {
  const given = agentOf(input, outputFolderOf(ref))
  if (!given) return undefined
  const { workingDirectory, outputFolder, copilotPrompt } = given
  const asking = () => git(workingDirectory, "branch", "--show-current")
  const agent = { ...given, branch: copilotPrompt ? (yield* Effect.promise(asking))?.trim() : undefined }
  if (input.conversation === undefined)
    yield* Effect.addFinalizer(() => Effect.ignore(Effect.tryPromise(() => rm(outputFolder, { recursive: true }))))

  const [covers, files] = [makeRules(agent, input.permissions), watchFiles(workingDirectory)]
  const stopped: Array<string> = []
  const accessIn = (call: Omit<ToolCall, "id">): Array<Access> =>
    input.tools?.some(({ name }) => name === call.name) ? [] : accessOf(agent, call)

  return {
    agent,
    covers,
    accessIn,
    expect: files.expect,
    noteStopped: (commands: ReadonlyArray<string>) => void stopped.push(...commands),
    /** A later call may rest on what a waiting one does, so it waits too. */
    rulesFor: (call: ToolCall): ToolRules | undefined => {
      const access = input.permissions?.otherwise === "pending" ? accessIn(call) : []
      return access.length > 0 ? { name: call.name, sequential: true, needsApproval: !access.every(covers) } : undefined
    },
    work: Effect.map(Effect.promise(files.changed), (changedFiles) =>
      addWork({ changedFiles }, { stoppedCommands: stopped }),
    ),
  }
})

export type OpenAgent = NonNullable<Effect.Success<ReturnType<typeof openAgent>>>

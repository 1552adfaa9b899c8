import * as Effect from "effect/Effect"
import type { Tool } from "../../domain/turn/Tool.ts"
import { maskAll, maskText } from "../host/masking.ts"
import { display, results, toolbox } from "../host/openclaw.ts"
import type { AnyAgentTool, NestedToolRunner } from "../host/types.ts"
import { asArguments } from "../transcript/messages.ts"
import { all, has } from "../turn/Fact.ts"
import type { HostTurn } from "../turn/HostTurn.ts"
import type { Call } from "./Call.ts"
import { runAndReport } from "./observe.ts"
import { outputOf } from "./output.ts"

// The two ways into a host tool: the model calls it, or a tool that the model called does.

const callOf = ({ params }: HostTurn, tool: AnyAgentTool, id: string, given: unknown, parentId?: string): Call => ({
  id,
  parentId,
  name: tool.name,
  args: asArguments(given),
  // The other mode quotes the command, which a group may then see.
  meta: display.argumentsInBrief?.(tool.name, maskAll(given), { detailMode: params.toolProgressDetail ?? "explain" }),
  hidden: tool.hideFromChannelProgress === true,
  startedAt: Date.now(),
})

/** Some runs are shown all of a chat's tools, to share its prompt cache, and may use only a few. */
const assertAllowed = ({ params: { toolExecutionAllow } }: HostTurn, { name }: AnyAgentTool) => {
  if (!toolExecutionAllow) return
  const [canonical = name] = toolbox.expandGroups([name])
  if (!toolbox.expandGroups([...toolExecutionAllow]).includes(canonical))
    throw new Error(`The tool ${name} is unavailable in this run. Go on with those that your instructions name.`)
}

/** A chat that is answered only through the message tool has had its answer. */
const isAnswered = ({ facts }: HostTurn) => all(facts, "Delivered").some((sent) => sent.isSourceReply && sent.isFinal)

/**
 * A host tool as the core runs it. Interrupting it fires the tool's abort signal.
 * A dispatcher, such as that of tool search, does nothing but find and call other tools.
 */
export const toCoreTool = (turn: HostTurn, tool: AnyAgentTool, isDispatcher: boolean): Tool => ({
  name: tool.name,
  description: tool.description,
  parameters: tool.parameters,
  sequential: tool.executionMode === "sequential",
  run: ({ id, name, arguments: given }) =>
    Effect.catch(
      turn.host.call(async (signal) => {
        const { raw, safe, isError } = await runAndReport(turn, tool, callOf(turn, tool, id, given), () => {
          if (!isDispatcher) assertAllowed(turn, tool)
          const args = toolbox.validate(tool, { id, name, arguments: tool.prepareArguments?.(given) ?? given })
          return (onUpdate) => tool.execute(id, args, signal, onUpdate)
        })
        results.acknowledge?.(raw)
        const endsTurn = safe.terminate === true || has(turn.facts, "Yielded") || isAnswered(turn)
        return { ...outputOf(turn, safe), isError, endsTurn }
      }),
      ({ message }) => Effect.succeed({ text: maskText(turn.params.config, message), isError: true }),
    ),
})

/** Runs a tool that the model reached through tool search or code mode. */
export const executeNested =
  (turn: HostTurn): NestedToolRunner =>
  async ({ tool, toolCallId, parentToolCallId, input, signal, onUpdate, acceptResultBeforeProjection }) => {
    const call = callOf(turn, tool, toolCallId, input, parentToolCallId)
    const { threw, thrown, result } = await runAndReport(turn, tool, call, () => {
      assertAllowed(turn, tool)
      return async (show) =>
        acceptResultBeforeProjection(
          await tool.execute(toolCallId, input, signal, (partial) => {
            show(partial)
            onUpdate?.(partial)
          }),
        )
    })
    if (threw) throw thrown
    return result
  }

import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as FiberSet from "effect/FiberSet"
import * as Layer from "effect/Layer"
import { messageOf } from "../domain/messageOf.ts"
import type { ToolCall } from "../domain/Row.ts"
import type { Signal } from "../domain/Signal.ts"
import { withinLimits } from "../domain/sizes.ts"
import { definitionOf, flawOf, type Tool, type ToolDefinition, type ToolOutput } from "../domain/Tool.ts"
import { ToolBridge, ToolSchemaInvalid } from "../services/ToolBridge.ts"
import { bounded } from "../waits/bounded.ts"

const failure = (text: string): ToolOutput => ({ text, isError: true })

const execute = <R>(tool: Tool<R>, call: ToolCall, report: (signal: Signal) => void) =>
  Effect.suspend(() => tool.run(call, (text) => report({ _tag: "ToolProgressed", call, text }))).pipe(
    Effect.catchAllCause((cause) =>
      Effect.logWarning(`The tool ${tool.name} crashed`, cause).pipe(
        Effect.as(failure(messageOf(Cause.squash(cause)))),
      ),
    ),
    Effect.map(withinLimits),
    Effect.tap(({ text, isError = false, images, details }) =>
      report({
        _tag: "ToolFinished",
        result: { role: "tool", callId: call.id, name: call.name, text, isError, images, details },
      }),
    ),
    Effect.withSpan(`execute_tool ${tool.name}`, {
      captureStackTrace: false,
      attributes: {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": tool.name,
        "gen_ai.tool.call.id": call.id,
      },
    }),
  )

const describe = Effect.fnUntraced(function* (tools: ReadonlyArray<ToolDefinition>) {
  const names = new Set<string>()
  for (const tool of tools) {
    const flaw = flawOf(tool, names)
    if (flaw) return yield* new ToolSchemaInvalid({ tool: tool.name, flaw })
    names.add(tool.name)
  }

  return tools.map(definitionOf)
})

const open = Effect.fnUntraced(function* <R>(tools: ReadonlyArray<Tool<R>>, report: (signal: Signal) => void) {
  const fork = yield* FiberSet.makeRuntime<R>()
  const running = new Map<Fiber.RuntimeFiber<ToolOutput>, { readonly sequential: boolean }>()

  return (request: ToolCall): Promise<ToolOutput> => {
    const tool = tools.find(({ name }) => name === request.name)
    if (!tool) return Promise.resolve(failure(`There is no tool named ${request.name}.`))
    const sequential = tool.sequential ?? false
    const ahead = [...running].filter(([, earlier]) => sequential || earlier.sequential).map(([fiber]) => fiber)
    const inOrder = Effect.forEach(ahead, Fiber.await, { discard: true }).pipe(
      Effect.zipRight(execute(tool, request, report)),
    )
    // A fiber apart, so that a tool which ignores interruption cannot keep the turn from ending.
    const fiber = fork(
      Effect.acquireUseRelease(Effect.forkDaemon(Effect.interruptible(inOrder)), Fiber.join, (call, exit) =>
        Exit.isSuccess(exit) ? Effect.void : bounded(Fiber.interrupt(call)),
      ),
    )
    running.set(fiber, { sequential })
    fiber.addObserver(() => running.delete(fiber))
    return new Promise((resolve) => {
      fiber.addObserver((exit) => resolve(Exit.getOrElse(exit, () => failure("The turn has ended."))))
    })
  }
})

export const layer: Layer.Layer<ToolBridge> = Layer.succeed(ToolBridge, { describe, open })

import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as FiberSet from "effect/FiberSet"
import * as Layer from "effect/Layer"
import type { ToolCall } from "../domain/history/Row.ts"
import type { Signal } from "../domain/runtime/Signal.ts"
import { withinLimits } from "../domain/sizes.ts"
import { definitionOf, flawOf, type Tool, type ToolDefinition, type ToolOutput } from "../domain/turn/Tool.ts"
import { ToolBridge, ToolSchemaInvalid, unlessItCrashes } from "../services/ToolBridge.ts"
import { bounded } from "../waits/bounded.ts"

const failure = (text: string): ToolOutput => ({ text, isError: true })

const execute = <R>(tool: Tool<R>, call: ToolCall, report: (signal: Signal) => void) =>
  Effect.suspend(() => tool.run(call, (text) => report({ _tag: "ToolProgressed", call, text }))).pipe(
    (run) => unlessItCrashes(tool, run),
    Effect.map(withinLimits),
    Effect.tap(({ text, isError = false, images, details, endsTurn }) =>
      Effect.sync(() =>
        report({
          _tag: "ToolFinished",
          result: {
            role: "tool",
            callId: call.id,
            name: call.name,
            text,
            isError,
            images,
            details,
            ...(endsTurn && { endsTurn }),
          },
        }),
      ),
    ),
    Effect.withSpan(
      `execute_tool ${tool.name}`,
      {
        attributes: {
          "gen_ai.operation.name": "execute_tool",
          "gen_ai.tool.name": tool.name,
          "gen_ai.tool.call.id": call.id,
        },
      },
      { captureStackTrace: false },
    ),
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
  const running = new Map<Fiber.Fiber<ToolOutput>, { readonly sequential: boolean }>()
  /** One call's interruption ends the turn, and no call may start in the meantime. */
  let interrupted = false

  return (request: ToolCall): Promise<ToolOutput> => {
    const tool = tools.find(({ name }) => name === request.name)
    if (!tool) return Promise.resolve(failure(`There is no tool named ${request.name}.`))
    const sequential = tool.sequential ?? false
    const ahead = [...running].filter(([, earlier]) => sequential || earlier.sequential).map(([fiber]) => fiber)
    const inOrder = Effect.forEach(ahead, Fiber.await, { discard: true }).pipe(
      Effect.flatMap(() => (interrupted ? Effect.interrupt : execute(tool, request, report))),
      Effect.onError(() => Effect.sync(() => (interrupted = true))),
    )
    // A fiber apart, so that a tool which ignores interruption cannot keep the turn from ending.
    const fiber = fork(
      Effect.acquireUseRelease(Effect.forkDetach(inOrder), Fiber.join, (call, exit) =>
        Exit.isSuccess(exit) ? Effect.void : bounded(Fiber.interrupt(call)),
      ),
    )
    running.set(fiber, { sequential })
    fiber.addObserver(() => running.delete(fiber))
    return new Promise((resolve) => {
      fiber.addObserver((exit) =>
        resolve(Exit.isSuccess(exit) ? exit.value : { ...failure("The turn has ended."), endsTurn: true }),
      )
    })
  }
})

export const layer: Layer.Layer<ToolBridge> = Layer.succeed(ToolBridge, { describe, open })

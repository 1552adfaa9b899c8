import type * as AiTool from "@effect/ai/Tool"
import type * as Toolkit from "@effect/ai/Toolkit"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { Tool, ToolDefinition } from "../../domain/Tool.ts"
import { failureOf, jsonSchemaOf, textOf } from "../tool.ts"

/** `handle` decodes the arguments itself, though its type asks for decoded ones. */
interface Handled<R> {
  readonly tools: Readonly<Record<string, AiTool.Any>>
  handle(
    name: string,
    parameters: unknown,
  ): Effect.Effect<{ readonly isFailure: boolean; readonly encodedResult: unknown }, unknown, R>
}

export const definitionOf = ({ name, description = "", parametersSchema }: AiTool.Any): ToolDefinition => ({
  name,
  description,
  parameters: jsonSchemaOf(Schema.encodedBoundSchema(Schema.make(parametersSchema.ast)).ast),
})

const toolsOf = <R>(toolkit: Handled<R>): Array<Tool<R>> =>
  Object.values(toolkit.tools).map((tool) => ({
    ...definitionOf(tool),
    run: (call) =>
      toolkit.handle(tool.name, call.arguments).pipe(
        Effect.match({
          onSuccess: ({ isFailure, encodedResult }) => ({ text: textOf(encodedResult), isError: isFailure }),
          onFailure: failureOf,
        }),
      ),
  }))

/** The tools of an `@effect/ai` Toolkit, with the handlers that its layer provides. */
export const fromToolkit = <Tools extends Record<string, AiTool.Any>>(
  toolkit: Toolkit.Toolkit<Tools>,
): Effect.Effect<Array<Tool<AiTool.Requirements<Tools[keyof Tools]>>>, never, AiTool.HandlersFor<Tools>> =>
  Effect.map(toolkit, (handled) => toolsOf<AiTool.Requirements<Tools[keyof Tools]>>(handled))

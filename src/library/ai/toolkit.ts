import * as AiError from "effect/ai/AiError"
import * as AiTool from "effect/ai/Tool"
import type * as Toolkit from "effect/ai/Toolkit"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Stream from "effect/Stream"
import * as UndefinedOr from "effect/UndefinedOr"
import type { Tool, ToolDefinition, ToolOutput } from "../../domain/turn/Tool.ts"
import { ToolSchemaInvalid } from "../../services/ToolBridge.ts"
import { checkerOf, jsonSchemaOf } from "../modelSchema.ts"
import { failureOf, ruleOn, textOf } from "../tool.ts"
import { contentOfOutput } from "./prompt.ts"

type Outcome = Omit<AiTool.HandlerResult<AiTool.Any>, "result"> & { readonly result: unknown }

/** `handle` decodes the arguments itself, so it takes whatever the model sent. */
interface Handled<R> {
  readonly tools: Readonly<Record<string, AiTool.Any>>
  handle(name: string, given: unknown, id: string): Effect.Effect<Stream.Stream<Outcome, unknown, R>, unknown, R>
}

const parametersOf = (tool: AiTool.Any): object =>
  (AiTool.isDynamic(tool) ? tool.jsonSchema : undefined) ?? jsonSchemaOf(tool.parametersSchema)

const runsAtProvider = (tool: AiTool.Any) => AiTool.isProviderDefined(tool) && !tool.requiresHandler

export const definitionOf = (tool: AiTool.Any): Effect.Effect<ToolDefinition, ToolSchemaInvalid> =>
  runsAtProvider(tool)
    ? Effect.fail(new ToolSchemaInvalid({ tool: tool.name, flaw: "only the provider that defines it can run it" }))
    : Effect.sync(() => ({
        name: tool.name,
        description: AiTool.getDescription(tool) ?? "",
        parameters: parametersOf(tool),
      }))

const outputOf = ({ result, encodedResult, modelOutput, isFailure }: Outcome): ToolOutput => ({
  // JSON has no undefined, so Effect encodes a handler's lack of a result as null.
  ...(modelOutput ? contentOfOutput(modelOutput) : { text: result === undefined ? "" : textOf(encodedResult) }),
  isError: isFailure,
})

/** We do not have the messages in `effect/ai`'s form. A rule that reads them throws, and so its call waits. */
const contextFor = (toolCallId: string): AiTool.NeedsApprovalContext => ({
  toolCallId,
  get messages(): never {
    throw new Error("A rule for approvals cannot read the messages.")
  },
})

const approvalOf = ({ needsApproval: rule, parametersSchema }: AiTool.Any): Tool["needsApproval"] =>
  typeof rule === "function" ? ruleOn(parametersSchema, (given, id) => rule(given, contextFor(id))) : rule

const toolOf = <R>(toolkit: Handled<R>, tool: AiTool.Any, definition: ToolDefinition): Tool<R> => {
  const issuesIn = checkerOf(tool.parametersSchema)
  const check = (given: unknown) =>
    UndefinedOr.map(
      issuesIn(given),
      (description) => new AiError.ToolParameterValidationError({ toolName: tool.name, description }).message,
    )

  const handle: Tool<R>["run"] = (call, progress) =>
    Stream.unwrap(toolkit.handle(tool.name, call.arguments, call.id)).pipe(
      Stream.tap((outcome) => Effect.sync(() => outcome.preliminary && progress(outputOf(outcome).text))),
      Stream.runLast,
      Effect.match({ onSuccess: (last) => outputOf(Option.getOrThrow(last)), onFailure: failureOf }),
    )

  const hasNoHandler = AiTool.isClientExecuted(tool)
  const refusalOf = (given: unknown) =>
    hasNoHandler ? "The call was approved, but this tool has no handler, and no result was given." : check(given)

  return {
    ...definition,
    needsApproval: hasNoHandler || approvalOf(tool),
    check,
    run: (call, progress) =>
      Effect.suspend(() => {
        const refusal = refusalOf(call.arguments)
        return refusal === undefined ? handle(call, progress) : Effect.succeed(failureOf(refusal))
      }),
  }
}

const toolsOf = <R>(toolkit: Handled<R>) =>
  Effect.forEach(Object.values(toolkit.tools), (tool) =>
    Effect.map(definitionOf(tool), (definition) => toolOf(toolkit, tool, definition)),
  )

/** The tools of an `effect/ai` Toolkit, with the handlers that its layer provides. */
export const fromToolkit = <Tools extends Record<string, AiTool.Any>>(
  toolkit: Toolkit.Toolkit<Tools>,
): Effect.Effect<
  Array<Tool<AiTool.HandlerServices<Tools[keyof Tools]>>>,
  ToolSchemaInvalid,
  AiTool.HandlersFor<Tools>
> => Effect.flatMap(toolkit, (handled) => toolsOf<AiTool.HandlerServices<Tools[keyof Tools]>>(handled))

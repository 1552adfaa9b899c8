import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import { isShell } from "../../domain/agent/Agent.ts"
import { approval } from "../../domain/agent/Permission.ts"
import type { AssistantRow, ToolCall } from "../../domain/history/Row.ts"
import type { Tool, ToolOutput } from "../../domain/turn/Tool.ts"
import { Catalog } from "../../services/Catalog.ts"
import { ClientPool } from "../../services/ClientPool.ts"
import { EndpointClient } from "../../services/EndpointClient.ts"
import { type Holder, Sessions } from "../../services/Sessions.ts"
import { Settings } from "../../services/Settings.ts"
import type { Parts } from "../Parts.ts"
import { makeRuntimes } from "../setup.ts"
import type { TurnInput } from "../TurnInput.ts"
import type { OpenAgent } from "./open.ts"
import type { Permits } from "./permits.ts"

/** The longest that the runtime lets one call wait for its command. */
const longestWait = 600

/** No later call could read a command that went on in the background, so it is run to its end. */
const toItsEnd = (call: ToolCall, seconds: number): ToolCall =>
  Predicate.hasProperty(call.arguments, "command") && isShell(call.name)
    ? {
        ...call,
        arguments: { ...call.arguments, mode: "sync", detach: false, initial_wait: Math.min(seconds, longestWait) },
      }
    : call

/** Copilot's own tools for the calls that have waited for a decision. No model asks for these, so each runs by itself. */
export const makeResumedTools = Effect.fnUntraced(function* <R>(
  input: TurnInput<R>,
  { account, bill, conversation, agent: open }: Parts<R> & { readonly agent: OpenAgent },
  permits: Permits,
  { toolCalls: calls }: AssistantRow,
) {
  const { endpoint, decisions = [], commandWaitSeconds: waitSeconds = (yield* Settings).stallTimeoutSeconds } = input
  const runtimes = makeRuntimes(input, account.identity, bill, [], open.agent)
  const services = Context.pick(
    Catalog,
    ClientPool,
    EndpointClient,
    Sessions,
  )(yield* Effect.context<Catalog | ClientPool | EndpointClient | Sessions>())

  const run = Effect.fnUntraced(
    function* (call: ToolCall, report: (progress: string) => void) {
      const isApproved = decisions.some(({ id }) => id === call.id)
      const holder: Partial<Holder> = {
        signal: (signal) => signal?._tag === "ToolProgressed" && report(signal.text),
        // The approval is of the URL that the model gave.
        permit: async (asked) =>
          isApproved && !("redirectedFrom" in asked && asked.redirectedFrom) ? approval : permits.permit(asked),
        beforeCall: async (asked, isAllowed) => {
          for (const access of open.accessIn(asked)) await open.expect(access)
          return isApproved ? undefined : permits.beforeCall(asked, isAllowed)
        },
      }
      const request = { ...(yield* runtimes.lease), conversation, endpoint }
      const { output, stopped } = yield* (yield* Sessions).runTool(request, holder, toItsEnd(call, waitSeconds))
      open.noteStopped(stopped)
      return stopped.length > 0 ? { ...output, text: `${output.text}\nWhat still ran of it has been stopped.` } : output
    },
    Effect.scoped,
    Effect.catch(({ message }) =>
      Effect.succeed<ToolOutput>({ text: `The call may or may not have taken effect. ${message}`, isError: true }),
    ),
    Effect.provide(services),
  )

  const names = new Set(calls.filter((call) => open.accessIn(call).length > 0).map(({ name }) => name))
  return [...names].map((name): Tool => ({ name, description: "", parameters: {}, sequential: true, run }))
})

import * as Effect from "effect/Effect"
import type { AttemptInput } from "../../domain/turn/Attempt.ts"
import { defined } from "../host/defined.ts"
import { runs, toolbox } from "../host/openclaw.ts"
import type { Offer } from "../tools/surface.ts"
import { type HostTurn, isRawRun } from "./HostTurn.ts"

const waitMillis = 15 * 60_000

/** The SDK's own `ask_user`, for a turn that lacks the host's tool of that name though no policy forbids it. */
export const questionsFor = (turn: HostTurn, { names, narrowedTo }: Offer): AttemptInput["onQuestion"] => {
  const { params, host } = turn
  const { sessionKey, agentId, runId } = params
  const allowed =
    !params.pluginHarnessToolPolicyRestricted &&
    !params.disableTools &&
    !isRawRun(turn) &&
    [params.toolsAllow, narrowedTo].every((list) => toolbox.narrow([{ name: "ask_user" }], list).length > 0)
  const { ask } = runs
  // Only a turn that a person started has someone to answer.
  if (!ask || names.has("ask_user") || names.size === 0 || !allowed || !sessionKey || params.trigger !== "user")
    return undefined

  return ({ question, choices, allowFreeform }) =>
    host
      .call((signal) =>
        ask({
          ...defined({ sessionKey, agentId, runId }),
          questions: [
            {
              id: "answer",
              header: "Question",
              question,
              isOther: allowFreeform,
              options: choices.map((label) => ({ label })),
            },
          ],
          timeoutMs: waitMillis,
          delivery: params,
          signal,
        }),
      )
      .pipe(
        Effect.map((outcome) => (outcome.status === "answered" ? (outcome.answers.answers["answer"]?.[0] ?? "") : "")),
        Effect.catch((error) => Effect.as(Effect.logWarning(`Could not ask the user: ${error.message}`), "")),
      )
}

import type { AgentHarnessAttemptParamsV2 } from "openclaw/plugin-sdk/agent-harness-runtime"
import { chargesIn, type Facts, has } from "./Fact.ts"

/*
 * After a rate limit, a server error or a change of permissions, the host starts another attempt, whose prompt asks
 * the model to carry on. Copilot would bill that as a new request from the user. So such an attempt takes the prompt
 * of the one before, and the core goes on from wherever the transcript shows that it stopped.
 */

type Params = Omit<AgentHarnessAttemptParamsV2, "model">

type Asked = Pick<Params, "prompt" | "skipPreparedUserTurnMessage" | "suppressNextUserMessagePersistence">

const askedIn = (params: Params): Asked => {
  const { prompt, skipPreparedUserTurnMessage = false, suppressNextUserMessagePersistence = false } = params
  return { prompt, skipPreparedUserTurnMessage, suppressNextUserMessagePersistence }
}

/** The user's own prompt, where a later attempt has the host's nudge, as after an empty reply. */
const firstAsked = new WeakMap<object, Asked>()
const unfinished = new WeakMap<object, { readonly asked: Asked; readonly facts: Facts }>()

/** An object that all attempts of one run share, and that goes with the run. The recorder spans fallbacks too. */
const runOf = (params: Params) => params.userTurnTranscriptRecorder ?? params.permissionChange?.owner

/** What an attempt has sent or made, and the host hears of only in the result of the last one. */
const lasting = new Set<Facts[number]["_tag"]>(["Delivered", "MediaMade", "JobAdded", "BlockSent"])

export const leaveUnfinished = (params: Params, facts: Facts): void => {
  const run = runOf(params)
  if (!run) return
  // A nudge that has made the model call a tool has done its work.
  const asked = (has(facts, "ToolStarted") && firstAsked.get(run)) || askedIn(params)
  const kept = facts.filter(({ _tag }) => lasting.has(_tag))
  const charged = chargesIn(facts).map((fact) => ({ ...fact, _tag: "ChargedBefore" as const }))
  unfinished.set(run, { asked, facts: [...kept, ...charged] })
}

/** The parameters and the first facts of an attempt. `isRerun` says that the transcript may hold a part of its turn. */
export const takeUp = <P extends Params>(params: P): { params: P; facts: Facts; isRerun: boolean } => {
  const run = runOf(params)
  const earlier = run && unfinished.get(run)
  if (run) unfinished.delete(run)
  const carriesOn = params.skipPreparedUserTurnMessage === true
  if (run && !carriesOn) firstAsked.set(run, askedIn(params))
  // A run on a copy of its session has the earlier attempt in that copy, prompt and all.
  const asked = carriesOn && !params.sessionManager ? earlier?.asked : undefined
  return {
    params: { ...params, ...asked },
    facts: earlier?.facts ?? [],
    isRerun: earlier !== undefined || carriesOn || params.suppressNextUserMessagePersistence === true,
  }
}

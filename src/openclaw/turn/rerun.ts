import type { AgentHarnessAttemptParamsV2 } from "../host/types.ts"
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

/** The user's own prompt for each run. A later attempt may have the host's nudge instead, as after an empty reply. */
const firstAsked = new WeakMap<object, Asked>()
const unfinished = new WeakMap<object, { readonly asked: Asked; readonly facts: Facts }>()

/** An object that all attempts of one run share, and that goes with the run. The recorder spans fallbacks too. */
const runOf = (params: Params) => params.userTurnTranscriptRecorder ?? params.permissionChange?.owner

/** The host reads only the last attempt's result, so each attempt passes these facts on to the next. */
const inheritedTags = new Set<Facts[number]["_tag"]>(["Delivered", "MediaMade", "JobAdded", "BlockSent"])

export const saveForNextAttempt = (params: Params, facts: Facts): void => {
  const run = runOf(params)
  if (!run) return
  // Once the model has called a tool, the host's nudge is not needed again, so the next attempt gets the user's prompt.
  const asked = (has(facts, "ToolStarted") && firstAsked.get(run)) || askedIn(params)
  const kept = facts.filter(({ _tag }) => inheritedTags.has(_tag))
  const charged = chargesIn(facts).map((fact) => ({ ...fact, _tag: "ChargedBefore" as const }))
  unfinished.set(run, { asked, facts: [...kept, ...charged] })
}

/** The parameters and the first facts of an attempt. `isRerun` says that the transcript may hold a part of its turn. */
export const inheritFromEarlierAttempt = <P extends Params>(
  params: P,
): { params: P; facts: Facts; isRerun: boolean } => {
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

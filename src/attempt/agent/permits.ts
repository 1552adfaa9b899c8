import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import { accessAskedIn } from "../../domain/agent/Access.ts"
import {
  approval,
  askPolicy,
  notAllowed,
  type PermissionPolicy,
  rejectAllPolicy,
  rejection,
} from "../../domain/agent/Permission.ts"
import { unansweredIn, waits } from "../../domain/turn/OpenCalls.ts"
import type { SessionCallbacks } from "../../services/CopilotSdk.ts"
import { logCrash } from "../../services/log.ts"
import { asCallback } from "../../waits/Task.ts"
import type { Progress } from "../progress.ts"
import type { TurnInput } from "../TurnInput.ts"
import type { OpenAgent } from "./open.ts"

type Run<R> = <A, E>(effect: Effect.Effect<A, E, R>) => Promise<A>

export type Permits = Pick<SessionCallbacks, "permit" | "beforeCall">

/** Decides what Copilot's own tools may do: first by the turn's rules, and then by its policy. */
export const makePermits = <R>(
  { once, permissions, permissionPolicy, sessionConfig }: TurnInput<R>,
  agent: OpenAgent | undefined,
  { turn, caughtUp }: Progress<R>,
  run: Run<R>,
  log: (line: Effect.Effect<void>) => void,
): Permits => {
  const policy: PermissionPolicy = (request) => {
    const answer = (permissionPolicy ?? rejectAllPolicy)(request)
    return Effect.isEffect(answer) ? run(asCallback(() => answer)) : answer
  }
  const onThrow = (error: unknown) => log(logCrash("permissionPolicy")(Cause.die(error)))
  // `sessionConfig` may have put a handler of its own in the policy's place.
  const hasOnlyRules = !permissionPolicy && (permissions !== undefined || !sessionConfig)

  return {
    permit: async (request) => {
      if (turn().latest?.deferred.includes(request.toolCallId ?? "")) return rejection
      const access = accessAskedIn(request)
      return access && agent?.covers(access) ? approval : askPolicy(policy, request, onThrow)
    },
    // The runtime reads a file before it asks to edit it, and tells the model what did not match.
    beforeCall: async (call, isAllowedByHook) => {
      const [access, { latest }] = [agent?.accessIn(call) ?? [], turn()]
      const mustWait =
        latest && unansweredIn(latest).some(({ id, name }) => name === call.name && waits(latest.reply, id))
      if (isAllowedByHook ? mustWait : hasOnlyRules && !access.every((each) => agent?.covers(each))) return notAllowed
      try {
        // In a turn that must run once, a call is in the transcript before it starts.
        if (once) await run(caughtUp)
      } catch {
        return "The turn has ended."
      }
      for (const each of access) await agent?.expect(each)
      return undefined
    },
  }
}

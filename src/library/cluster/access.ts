import * as Effect from "effect/Effect"
import { entriesOf } from "../../conversation/read.ts"
import { RequestRefused } from "../../domain/failure/refusals.ts"
import { logCrash } from "../../services/log.ts"
import { appTimeoutSeconds, timeLimit } from "../../waits/timeLimit.ts"
import { type Access, CurrentTurn, type HostedAgent } from "./Agent.ts"

/** A caller's word for a turn: the one that it asks for, or the one that it wants to act on. */
interface Asked {
  readonly conversation: string
  readonly turnId: string
  readonly user?: string | undefined
}

export const isSameUser = (a: string | undefined, b: string | undefined) => (a ?? "") === (b ?? "")

/**
 * A turn is that user's whose prompt began it. If the transcript does not say, it is the asker's: the turn is yet to
 * begin, or was not begun by a cluster that stores its users.
 */
export const turnOf = <R>({ copilotHome: home }: HostedAgent<R>, { conversation, turnId, user }: Asked) =>
  Effect.map(entriesOf({ id: conversation, home }, { turnId }), ([prompt]): CurrentTurn["Service"] => ({
    conversation,
    user: prompt?.user === undefined ? user : prompt.user || undefined,
  }))

/** An `allow` that fails or hangs has not allowed anything. */
export const mayAccess = <R>({ allow }: HostedAgent<R>, access: Access) =>
  isSameUser(access.user, access.turn.user)
    ? Effect.succeed(true)
    : Effect.suspend(() => {
        const verdict = allow?.(access)
        return Effect.isEffect(verdict) ? verdict : Effect.succeed<unknown>(verdict)
      }).pipe(
        Effect.provideService(CurrentTurn, access.turn),
        timeLimit(appTimeoutSeconds, () => "It has not answered."),
        Effect.map((verdict) => verdict === true),
        Effect.catchCause((cause) => Effect.as(logCrash("allow")(cause), false)),
      )

export const notAllowed = (action: Access["action"]) =>
  new RequestRefused({
    reason: "not-allowed",
    message: `Only the turn's own user may ${action === "decide" ? "decide on its calls" : `${action} it`}. Give that user, or let others with the agent's allow.`,
  })

export const checkAccess = <R>(agent: HostedAgent<R>, access: Access) =>
  Effect.flatMap(mayAccess(agent, access), (may) => (may ? Effect.void : notAllowed(access.action)))

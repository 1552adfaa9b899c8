import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Latch from "effect/Latch"
import * as Option from "effect/Option"
import { runs } from "../host/openclaw.ts"
import type { HostTurn } from "./HostTurn.ts"

/** The host leaves it to each harness to end a run on time. The clock stands still while an approval is open. */
export const enforceDeadline = Effect.fnUntraced(function* ({ params, host, record, abort }: HostTurn) {
  const approvals = new Set<unknown>()
  const changed = yield* Latch.make()
  const unsubscribe = host.enter(() =>
    runs.listen?.(({ runId, stream, data: { phase, approvalId } }) => {
      if (runId !== params.runId || stream !== "lifecycle" || !approvalId) return
      if (phase === "waiting-approval") approvals.add(approvalId)
      if (phase === "approval-resolved") approvals.delete(approvalId)
      changed.openUnsafe()
    }),
  )
  yield* Effect.addFinalizer(() => Effect.sync(() => unsubscribe?.()))

  for (let left = params.timeoutMs; ; changed.closeUnsafe()) {
    const deadline =
      approvals.size > 0
        ? ({ kind: "unlimited" } as const)
        : ({ kind: "bounded", deadlineAtMs: Date.now() + left } as const)
    yield* host.tell(() => params.onAttemptDeadlineChanged?.(deadline))
    const [spent, woken] = yield* Effect.timed(
      Effect.timeoutOption(changed.await, deadline.kind === "bounded" ? left : Infinity),
    )
    if (Option.isNone(woken)) break
    if (deadline.kind === "bounded") left -= Duration.toMillis(spent)
  }
  record({ _tag: "TimedOut" })
  yield* host.tell(() => params.onAttemptTimeout?.(new Error(`The turn timed out after ${params.timeoutMs} ms.`)))
  abort()
}, Effect.scoped)

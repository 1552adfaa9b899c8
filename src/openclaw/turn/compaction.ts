import * as Effect from "effect/Effect"
import { defaultPromptLimit } from "../../domain/account/Model.ts"
import type { AttemptInput } from "../../domain/turn/Attempt.ts"
import { compactionHooks } from "../host/hooks.ts"
import { emit } from "./events.ts"
import { all, has } from "./Fact.ts"
import type { HostTurn } from "./HostTurn.ts"

const endOf = (outcome: "completed" | "skipped") => ({
  phase: "end",
  completed: outcome === "completed",
  willRetry: false,
  outcome,
})

/** The host flushes memory, and then compacts, once no more than this is left of the window. */
const hostReserve = 20_000

/**
 * Between turns the host decides when to compact, so that its memory flush comes first.
 * Our own threshold lies just past the host's, and so serves a single turn that fills the window.
 */
export const compactionOf = (turn: HostTurn): Pick<AttemptInput, "infiniteSessionConfig" | "onCompaction"> => {
  const { params, plugin, host, facts, record } = turn
  const window = params.contextTokenBudget ?? defaultPromptLimit
  const threshold = Math.min(0.94, Math.max(0.85, 1 - hostReserve / 2 / window))
  const hooks = compactionHooks(params, host)
  return {
    infiniteSessionConfig: {
      backgroundCompactionThreshold: threshold,
      bufferExhaustionThreshold: 0.97,
      ...plugin.infiniteSessionConfig,
      ...params.infiniteSessionConfig,
    },
    onCompaction: (notice) =>
      Effect.suspend(() => {
        const started = notice._tag === "Started"
        record({ _tag: started ? "Compacting" : "Compacted" })
        // A summary that is made in the background may end after the turn.
        if (has(facts, "Concluded")) return hooks(notice)
        const data = started ? { phase: "start" } : endOf("completed")
        return Effect.andThen(
          host.tell(() => emit(turn, "compaction", data)),
          hooks(notice),
        )
      }),
  }
}

/** Tells clients that a failed or unfinished compaction is over. Otherwise they would show it as running forever. */
export const endOpenCompaction = (turn: HostTurn): unknown =>
  all(turn.facts, "Compacting").length > all(turn.facts, "Compacted").length &&
  emit(turn, "compaction", endOf("skipped"))

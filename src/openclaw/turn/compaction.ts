import * as Effect from "effect/Effect"
import type { AttemptInput } from "../../domain/Attempt.ts"
import { defaultPromptLimit } from "../../domain/Model.ts"
import { compactionHooks } from "../hooks.ts"
import type { HostTurn } from "./HostTurn.ts"

/** The host flushes memory, and then compacts, once no more than this is left of the window. */
const hostReserve = 20_000

/**
 * Between turns the host decides when to compact, so that its memory flush comes first.
 * Our own threshold lies just past the host's, and so serves a single turn that fills the window.
 */
export const compactionOf = ({
  params,
  plugin,
  host,
  record,
}: HostTurn): Pick<AttemptInput, "infiniteSessionConfig" | "onCompaction"> => {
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
        if (notice._tag === "Finished") record({ _tag: "Compacted" })
        return hooks(notice)
      }),
  }
}

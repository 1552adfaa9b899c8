import { defined } from "../host/defined.ts"
import { runs } from "../host/openclaw.ts"
import type { HostTurn } from "./HostTurn.ts"

/** The gateway's clients hear only the event bus, and chat channels only the run's own callback. */
export const emit = (
  { params }: { readonly params: Pick<HostTurn["params"], "runId" | "sessionKey" | "onAgentEvent"> },
  stream: string,
  data: Record<string, unknown>,
): unknown => {
  runs.emit?.(defined({ runId: params.runId, sessionKey: params.sessionKey, stream, data }))
  return params.onAgentEvent?.({ stream, data })
}

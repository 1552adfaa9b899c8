import { existsSync } from "node:fs"
import { setTimeout as sleep } from "node:timers/promises"

// On a reload the host gives each instance of the plugin five seconds to stop and have its copy deleted. It waits only
// for the idle instance, and then blocks the event loop for seconds to copy the new ones. The instance that ran the
// turns would lose its time to that, and be retired by force. So the idle one holds the reload until the others are
// gone.

declare global {
  /** The host's copies of the instances that it has begun to retire. */
  var openclawCopilotRetiring: Set<string> | undefined
}

/** A `gateway_stop` hook that takes five seconds fails the reload. */
const waitLimitMillis = 4000

const [ownCopy] = /^.*openclaw-plugin-build-\w+/.exec(import.meta.url) ?? []

/** The host says nothing when it has finished with an instance, but deleting the copy is its last step. */
const stillRetiring = () => {
  const copies = (globalThis.openclawCopilotRetiring ??= new Set())
  for (const copy of copies) if (!existsSync(new URL(copy))) copies.delete(copy)
  return copies
}

export const markRetiring = (): void => {
  if (ownCopy) stillRetiring().add(ownCopy)
}

/**
 * This runs in an instance that has not loaded Effect. It sleeps first, because the others may not have been told yet.
 */
export const awaitRetirements = async (): Promise<void> => {
  const limit = AbortSignal.timeout(waitLimitMillis)
  do await sleep(25)
  while (stillRetiring().size > 0 && !limit.aborted)
}

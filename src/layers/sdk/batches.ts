import type { SdkEvent } from "../../domain/Signal.ts"

/** Less than one frame of a screen. */
const batchMillis = 10

/**
 * Passes a session's events on in order. Deltas that follow each other closely go in batches, so that the turn's fiber
 * wakes once for many. Any other event ends the batch, and a delta that comes after a pause is not held.
 */
export const inBatches = (pass: (event: SdkEvent) => void): ((event: SdkEvent) => void) => {
  const held: Array<SdkEvent> = []
  let timer: NodeJS.Timeout | undefined

  const flush = () => held.splice(0).forEach((event) => pass(event))
  const onTime = () => {
    timer = held.length > 0 ? timer?.refresh() : undefined
    flush()
  }

  return (event) => {
    held.push(event)
    if (!event.type.endsWith("_delta")) return flush()
    if (timer) return
    timer = setTimeout(onTime, batchMillis)
    flush()
  }
}

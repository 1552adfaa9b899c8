/** A repeat has come up to 36,000 events after its original. */
const idsPerGeneration = 2 ** 16

/**
 * Tells an event that the runtime has sent before. It sends thousands again when a long reply comes faster than it
 * can pass it on, in among the new ones and even after the turn has ended.
 */
export const makeRepeatDetector = (): ((id: string) => boolean) => {
  let [older, newer] = [new Set<string>(), new Set<string>()]
  return (id) => {
    if (newer.has(id) || older.has(id)) return true
    if (newer.size >= idsPerGeneration) [older, newer] = [newer, new Set()]
    newer.add(id)
    return false
  }
}

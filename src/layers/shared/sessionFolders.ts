import { rm } from "node:fs/promises"
import { join } from "node:path"

/** Deletes a session that version 0.1.0 left in a home. The id comes from a file, and must not steer the path. */
export const deleteSessionFolder = async (home: string, id: string): Promise<void> => {
  if (/^[\w-]+$/.test(id)) await rm(join(home, "session-state", id), { recursive: true, force: true })
}

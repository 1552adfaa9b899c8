import { rm } from "node:fs/promises"
import { join } from "node:path"

export const sessionFolder = (home: string, id: string): string => join(home, "session-state", id)

/** Deletes a session that version 0.1.0 left in a home. The id comes from a file, and must not steer the path. */
export const deleteSessionFolder = async (home: string, id: string): Promise<void> => {
  if (/^[\w-]+$/.test(id)) await rm(sessionFolder(home, id), { recursive: true, force: true })
}

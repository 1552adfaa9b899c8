import { hash } from "node:crypto"

/** A SHA-256 over plain data, in hex. */
export const digest = (...parts: ReadonlyArray<unknown>): string => hash("sha256", JSON.stringify(parts))

/** Half of that, for a name or a key. */
export const shortDigest = (...parts: ReadonlyArray<unknown>): string => digest(...parts).slice(0, 32)

import { hash } from "node:crypto"

/** A SHA-256 over plain data, in hex. */
export const digest = (...parts: ReadonlyArray<unknown>): string => hash("sha256", JSON.stringify(parts))

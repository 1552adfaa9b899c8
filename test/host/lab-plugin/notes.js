// The host loads a plugin more than once.
export const notes = (globalThis.labNotes ??= [])

export const note = (key, kind, data = {}) => void notes.push({ key, kind, ...data })

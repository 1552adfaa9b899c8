// An entry of MEMORY.md or USER.md may end in `<!-- project: KEY; KEY -->`, and is then meant for those projects alone.

/** A repository's key starts with its host, in which case makes no difference. */
const normalized = (key: string) => key.trim().replace(/^(?!path:)[^/]+\//, (host) => host.toLowerCase())

/** Drops the entries that are about other projects, and those whose mark cannot be read. */
export const forProjects = (activeKeys: ReadonlyArray<string>, content: string): string => {
  const active = new Set(activeKeys.map(normalized).filter(Boolean))
  const applies = (entry: string) =>
    [...entry.matchAll(/<!--\s*project\s*:([^]*?)(-->|$)/gi)].every(
      ([, keys = "", end]) => end && keys.split(";").every((key) => active.has(normalized(key))),
    )
  // An entry runs from a bullet or a heading to the next.
  return content
    .split(/\n(?=- |#{1,6}(?:\s|$))/)
    .filter(applies)
    .join("\n")
}

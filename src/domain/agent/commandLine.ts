const word = String.raw`(?:[\p{L}\p{N}_@%+=:,./*-]|'[^']*'|"[^"$\x60\\]*")+`
/** These write no file. */
const harmless = String.raw`2>&1|[12&]?> ?/dev/null`
const joint = String.raw`&&|\|\||[;|\n]`
const tokens = new RegExp(String.raw`[ \t]*(?:(?:${harmless})(?=[ \t;|&\n]|$)|(${joint})|(${word}))`, "guy")

/**
 * The words of each command of a line. Undefined if the line has more than plain words, quotes, pipes and lists, such as
 * a variable, a substitution, a redirection to a file or `&`. Its words then do not tell what it runs.
 */
export const commandsIn = (typed: string): Array<Array<string>> | undefined => {
  const line = typed.trim()
  const commands: Array<Array<string>> = [[]]
  let read = 0
  for (const [whole, isJoint, quoted] of line.matchAll(tokens)) {
    read += whole.length
    if (isJoint) commands.push([])
    else if (quoted) commands.at(-1)?.push(quoted.replace(/'([^']*)'|"([^"]*)"/g, "$1$2"))
  }
  return read === line.length ? commands.filter((words) => words.length > 0) : undefined
}

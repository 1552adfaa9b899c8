import { Refused } from "./Host.ts"
import { modules } from "./modules.ts"

type Modules = typeof modules

/** One spelling of something that the host may export. */
interface Spelling<A> {
  readonly name: string
  readonly value: A | undefined
}

export const from =
  <Subpath extends keyof Modules>(subpath: Subpath) =>
  <Name extends keyof Modules[Subpath] & string>(name: Name): Spelling<NonNullable<Modules[Subpath][Name]>> => ({
    name,
    value: modules[subpath][name] ?? undefined,
  })

/** A spelling in another one's shape. If `adapt` gives nothing, it counts as missing. */
export const adapted = <A, B>({ name, value }: Spelling<A>, adapt: (found: A) => B | undefined): Spelling<B> => ({
  name,
  value: value === undefined ? undefined : adapt(value),
})

/** Something that this host lacks. */
export interface Gap {
  /** Its spellings, newest first. */
  readonly names: ReadonlyArray<string>
  readonly cost: string
  /** The turns that are refused, since they would run without a safeguard or could not run at all. */
  readonly refuses?: "all" | "byok" | undefined
}

export const testedHosts =
  "The plugin was tested with OpenClaw 2026.9.6, and with an imitation of the January 2027 release."

export const gapFix = "Update the plugin, or install OpenClaw 2026.9.6."

export const describeGap = ({ names, cost, refuses }: Gap): string => {
  const refused = refuses ? ` ${refuses === "all" ? "Turns" : "BYOK turns"} on copilot are refused.` : ""
  return `This OpenClaw lacks ${names.join(" or ")}, so ${cost}.${refused}`
}

export const explainGaps = (gaps: ReadonlyArray<Gap>): string =>
  [...gaps.map(describeGap), testedHosts, gapFix].join(" ")

type Spellings = ReadonlyArray<Spelling<unknown>>
type Found<Given extends Spellings> = NonNullable<Given[number]["value"]>

/** Looks things up, and notes in `gaps` each of which the host has no spelling. */
export const makeLookup = () => {
  const gaps: Array<Gap> = []

  function find<Given extends Spellings>(gap: Gap, spellings: Given): Found<Given> | undefined
  function find(gap: Gap, spellings: Spellings): unknown {
    const found = spellings.find(({ value }) => value !== undefined)
    if (!found) gaps.push(gap)
    return found?.value
  }

  /** For something whose lack costs a feature. */
  const optional =
    (cost: string) =>
    <Given extends Spellings>(...spellings: Given) =>
      find({ names: spellings.map(({ name }) => name), cost }, spellings)

  /** For a function that has no substitute. If it is missing, calling it throws the refusal. */
  const needed =
    (cost: string, refuses: Gap["refuses"] = "all") =>
    <Given extends Spellings>(...spellings: Given): Found<Given> | (() => never) => {
      const gap = { names: spellings.map(({ name }) => name), cost, refuses }
      const refuse = () => {
        throw new Refused({ message: explainGaps([gap]) })
      }
      return find(gap, spellings) ?? refuse
    }

  return { gaps, optional, needed }
}

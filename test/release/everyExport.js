// A module that makes the compiler name the type of every export, and of each member of those types.
import * as Context from "effect/Context"
import * as Schema from "effect/Schema"
import { readFileSync } from "node:fs"
import { join } from "node:path"
import { root } from "../support/system.js"

const entries = {
  "": ["src/index.ts", "src/types.ts"],
  "/ai": ["src/library/ai.ts"],
  "/sql": ["src/library/sql.ts", "src/library/sql.ts"],
  "/cluster": ["src/library/cluster.ts", "src/library/cluster.ts"],
  "/schemas": ["src/library/schemas.ts"],
  "/testing": ["src/testing/index.ts", "src/testing/index.ts"],
}

const typeArguments = {
  Input: "<never, never>",
  MessagesInput: "<never, never>",
  ResumeInput: "<never, never>",
  AnswerInput: "<never, never>",
  Requires: "<never, never>",
  Answered: "<1>",
  Needs: "<never>",
  ToolOptions: "<1, 1, never, never>",
  StoreCheck: "<never>",
  EffectPolicy: "<never>",
}

const usesOf = (path, value) => {
  if (Context.isKey(value)) return [`Effect.map(${path}, (service) => ({ ...service }))`]
  const asSchema = Schema.isSchema(value) ? [path, `[${path}.Type, ${path}.Encoded] as const`] : []
  if (value?.prototype instanceof Error)
    return [...asSchema, `(error: ${path}, key: Exclude<keyof ${path}, keyof Cause.YieldableError>) => error[key]`]
  if (asSchema.length > 0) return asSchema
  if (typeof value === "function")
    return [path, `(...given: Parameters<typeof ${path}>) => [given, ${path}(...given)] as const`]
  const members = Array.isArray(value) ? [] : Object.entries(value).filter(([, member]) => typeof member === "function")
  return [`({ ...${path} })`, ...members.flatMap(([name, member]) => usesOf(`${path}.${name}`, member))]
}

const requirements = new Set([
  "Catalog",
  "CopilotSdk",
  "EndpointClient",
  "Lifetime",
  "Node",
  "Requires",
  "SentMessages",
  "Sessions",
  "Settings",
])

/** A requirement has no values, so it is used as an Effect's. */
const useOfType = (path, name, given = typeArguments[name] ?? "") =>
  requirements.has(name)
    ? `(turn: Effect.Effect<1, never, ${path}${given}>) => Effect.forkChild(turn)`
    : `(value: Exclude<${path}${given}, string | Error> | { other: 1 }) => ({ ...value })`

const typesIn = (file) =>
  [...readFileSync(join(root, file), "utf8").matchAll(/^export type \{([^}]+)\}/gm)].flatMap(([, names]) =>
    names.match(/\w+(?=\s*(,|$))/g),
  )

export const everyExport = async () => {
  const lines = ['import { type Cause, Effect } from "effect"']
  for (const [index, [entry, [values, types]]] of Object.entries(entries).entries()) {
    const uses = [
      ...Object.entries(await import(join(root, values))).flatMap(([name, value]) =>
        usesOf(`M${index}.${name}`, value),
      ),
      ...(types ? typesIn(types) : []).map((name) =>
        useOfType(`M${index}.${name}`, name, entry === "/cluster" ? "" : undefined),
      ),
    ]
    lines.push(`import * as M${index} from "openclaw-copilot-effect${entry}"`)
    lines.push(...uses.map((use, at) => `export const use${index}_${at} = ${use}`))
  }
  return lines.join("\n")
}

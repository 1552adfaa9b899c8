// What each family of models refuses in a tool's schema, by the errors that people have reported from them.
import { fromOpenClaw } from "./upgrade.js"

const [Ajv07, Ajv2020] = ["ajv", "ajv/dist/2020"].map(fromOpenClaw)
const options = { strict: false, validateFormats: false, ownProperties: true, logger: false }
const [draft07, draft2020] = [new Ajv07(options), new Ajv2020(options)]

/** Whether a value fits. It throws for a schema that is not valid in its draft, or has a reference that leads nowhere. */
export const validatorOf = (schema, draft = "2020-12") => {
  const ajv = draft === "07" ? draft07 : draft2020
  try {
    return ajv.compile(schema)
  } finally {
    ajv.removeSchema(schema)
  }
}

const nodesOf = (schema) => {
  if (typeof schema !== "object" || schema === null) return []
  const maps = [schema.properties, schema.patternProperties, schema.$defs, schema.definitions]
  const direct = ["items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf"].map((name) => schema[name])
  return [schema, ...[...maps.flatMap((map) => Object.values(map ?? {})), ...direct.flat()].flatMap(nodesOf)]
}

const isArray = ({ type }) => [type].flat().includes("array")
const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value)
const geminiKeywords = new Set(["type", "description", "enum", "properties", "required", "items", "anyOf"])

const rules = {
  claude: {
    "Property keys should match pattern": ({ properties = {} }) =>
      Object.keys(properties).some((name) => !/^[\w.-]{1,64}$/.test(name)),
  },
  gpt: { "array schema missing items": (node) => isArray(node) && !isObject(node.items) },
  gemini: {
    "Unknown name": (node) => Object.keys(node).some((name) => !geminiKeywords.has(name)),
    "Proto field is not repeating": ({ type, items }) => Array.isArray(type) || Array.isArray(items),
    "items: missing field": (node) => isArray(node) && !isObject(node.items),
    "enum: only allowed for STRING type": (node) =>
      node.enum && (node.type !== "string" || node.enum.some((value) => typeof value !== "string" || !value)),
    "only allowed for OBJECT type": (node) => (node.properties || node.required) && node.type !== "object",
    "property is not defined": ({ required = [], properties = {} }) => required.some((name) => !(name in properties)),
    "any_of must be the only field set": (node) => node.anyOf && Object.keys(node).length > 1,
  },
}

/** Why a model of this family refuses the schema. Undefined if it takes it. */
export const flawIn = (schema, family) => {
  if (
    schema.type !== "object" ||
    !schema.properties ||
    ["anyOf", "oneOf", "allOf", "enum", "not"].some((name) => name in schema)
  )
    return "the schema must be an object with properties, and have no union at the top level"
  try {
    validatorOf(schema)
  } catch {
    return "JSON schema is invalid. It must match JSON Schema draft 2020-12"
  }
  return Object.entries(rules[family]).find(([, breaks]) => nodesOf(schema).some(breaks))?.[0]
}

/** The name and the schema of each tool in a request's body. */
export const toolsIn = ({ tools = [] }) =>
  tools
    .map((entry) => entry.function ?? entry)
    .map(({ name, parameters, input_schema }) => [name, parameters ?? input_schema])

// What a JSON Schema tells a model, however it is spelled.
import { fromOpenClaw } from "./upgrade.js"

/** The runtime moves some of a tool's keywords to the end of the description, as in `{minimum: 1, maximum: 30}`. */
const movedKeywords = /(?:^|\n\n)(\{[\w$]+: .*\})$/

const withKeywordsRestored = (_name, node) => {
  const [whole, moved] = (typeof node?.description === "string" && movedKeywords.exec(node.description)) || []
  if (!whole) return node
  const keywords = JSON.parse(
    moved.replace(/"(?:[^"\\]|\\.)*"|([\w$]+)(?=: )/g, (text, name) => (name ? `"${name}"` : text)),
  )
  return withKeywordsRestored("", { ...node, ...keywords, description: node.description.slice(0, -whole.length) })
}

/** Each description with the place in a value that it describes. */
const descriptionsIn = (root, node, place) => {
  if (typeof node !== "object") return []
  const { description, $ref, properties = {}, patternProperties = {}, additionalProperties, items } = node
  const target = $ref
    ?.split("/")
    .slice(1)
    .reduce((parent, name) => parent[name], root)
  const [elements, rest] = Array.isArray(items) ? [items, node.additionalItems] : [node.prefixItems ?? [], items]
  const children = [
    ...[target, node.anyOf, node.oneOf, node.allOf].flat().map((child) => [child, place]),
    ...Object.entries(properties).map(([name, child]) => [child, `${place}.${name}`]),
    ...[additionalProperties, ...Object.values(patternProperties)].map((child) => [child, `${place}.*`]),
    ...elements.map((child, index) => [child, `${place}[${index}]`]),
    [rest, `${place}[]`],
  ]
  return [
    ...(description ? [`${place}: ${description}`] : []),
    ...children.flatMap(([child, at]) => descriptionsIn(root, child, at)),
  ]
}

/** A schema's descriptions, and the names of those `samples` that Ajv accepts by it. */
export const meaningOf = (json, samples) => {
  const schema = JSON.parse(json, withKeywordsRestored)
  const Ajv = fromOpenClaw(json.includes("prefixItems") ? "ajv/dist/2020" : "ajv")
  const accepts = new Ajv({ strict: false, validateSchema: false, meta: false }).compile(schema)
  return {
    type: schema.type,
    descriptions: [...new Set(descriptionsIn(schema, schema, "$"))].toSorted(),
    accepted: Object.keys(samples).filter((name) => accepts(samples[name])),
  }
}

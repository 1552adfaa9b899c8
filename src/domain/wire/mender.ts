import type { Wire } from "../account/Endpoint.ts"
import { shortDigest } from "../digest.ts"
import { classify, isUnplaced } from "../failure/classify.ts"
import { readErrorBody } from "../failure/errorBody.ts"
import type { EndpointRefusal } from "../failure/Failure.ts"
import type { Image } from "../history/Row.ts"
import type { Json } from "./Dialect.ts"
import {
  type ImageLimits,
  type ListedImages,
  sizeOf,
  tightest,
  type Trial,
  trialsAfter,
  within,
} from "./imageLimits.ts"
import { imagesIn, refusedImage, type SentImage, withNotesFor } from "./images.ts"
import { nameForGemini, type SentTool, toolsBlamed, toolsIn, withSchemas, withToolNames } from "./tools.ts"
import { asWords, dialectOf, inDialect } from "./toolSchema.ts"

/** What one model's refusals have shown. All its conversations share it. */
export interface Lessons {
  images: ImageLimits
  /** The plainer form that a tool's schema needs, by the schema's digest. */
  readonly schemas: Map<string, "subset" | "words">
}

export interface ModelRequest {
  readonly wire: Wire
  readonly body: Json
  /** Of the body as JSON. */
  readonly size: number
  readonly listed?: ListedImages | undefined
  /** One of Copilot's own sub-agents makes it. */
  readonly bySubAgent: boolean
}

/** One model call, which may take several requests. */
export interface MendedCall {
  readonly body: () => Json
  readonly hasImages: () => boolean
  /** Whether there is another body to try after this refusal. */
  readonly mends: (refusal: EndpointRefusal) => boolean
  /** Says that the last body was accepted. Gives what that took, in words, if the first was not. */
  readonly accepted: () => string | undefined
  /** The runtime's name for a tool that the reply calls. */
  readonly toolNamed: (name: string) => string
}

const mostRequests = 12
const schemasRemembered = 1000

/** Two copies of one image are told apart by their order. */
const keysOf = (images: ReadonlyArray<SentImage>) => {
  const copies = new Map<string, number>()
  return new Map(
    images.map((image) => {
      const key = shortDigest(image.data)
      copies.set(key, (copies.get(key) ?? 0) + 1)
      return [image, `${key} ${copies.get(key)}`]
    }),
  )
}

/** Puts one session's requests into the form that their model takes, and learns that from its refusals. */
export const makeMender = () => {
  /** An image that a refusal has cost stays out, so that later requests start with the same bytes. */
  const givenUp = new Set<string>()
  let suspected: ImageLimits = {}
  let leftOut: ReadonlyArray<Image> = []

  /** The runtime rewrites a schema, and loses parts of it. `originals` has each tool's own. */
  const begin = (request: ModelRequest, originals: ReadonlyMap<string, unknown>, lessons: Lessons): MendedCall => {
    const { wire, body, listed } = request
    const dialect = dialectOf(wire, String(body["model"]))
    const tools = toolsIn(wire, body).map(
      (tool) => tool && { ...tool, schema: originals.get(tool.name) ?? tool.schema },
    )
    const renamed = tools.flatMap((tool) =>
      tool && dialect === "gemini" && wire === "completions" && nameForGemini(tool.name) !== tool.name ? tool.name : [],
    )
    const forms: Lessons["schemas"] = new Map()
    const formOf = ({ schema }: SentTool) =>
      forms.size + lessons.schemas.size === 0
        ? undefined
        : (forms.get(shortDigest(schema)) ?? lessons.schemas.get(shortDigest(schema)))
    const schemaOf = (tool: SentTool) => {
      const form = formOf(tool)
      return form === "words" ? asWords(tool.schema) : inDialect(tool.schema, form ? "gemini" : dialect)
    }

    const images = imagesIn(body)
    const textSize = request.size - sizeOf(images)
    const keys = givenUp.size > 0 ? keysOf(images) : undefined
    const wanted = images.filter((image) => image.data !== refusedImage.data && !givenUp.has(keys?.get(image) ?? ""))
    const atFirst = within(wanted, tightest(lessons.images, suspected), textSize)
    let trial: Trial<SentImage> = { kept: atFirst }
    let [untried, proved]: [Array<Trial<SentImage>>, ImageLimits] = [[], {}]
    const refusals: Array<string> = []

    const simplifies = (words: string) => {
      const blamed = toolsBlamed(words, tools).filter((tool) => formOf(tool) !== "words")
      const next = blamed.map((tool) => (formOf(tool) || dialect === "gemini" ? "words" : "subset"))
      blamed.forEach(({ schema }, at) => forms.set(shortDigest(schema), next[at] ?? "words"))
      return blamed.length > 0
    }

    const mends: MendedCall["mends"] = (refusal) => {
      const { statusCode: status = 0, body: said = "" } = refusal
      const error = classify(refusal)
      const { words, codes } = readErrorBody(said)
      const isNew = words.replace(/\d+/g, "") !== refusals.at(-1)?.replace(/\d+/g, "")
      if (refusals.push(words) >= mostRequests || /auth|quota|rate-limit/.test(error.reason)) return false
      if (simplifies(words)) return true
      const { kept } = trial
      if (kept.length === 0) return false
      if (isNew || untried.length === 0) {
        // A refusal in other words shows that the last trial has mended one thing.
        proved = tightest(proved, isNew ? (trial.proves ?? {}) : {})
        const about = { status, words: [words, ...codes].join(" "), isUnplaced: isUnplaced(error) }
        untried = trialsAfter(about, kept, textSize, listed).filter((next) => next.kept.length < kept.length)
      }
      const next = untried.shift()
      trial = next ?? trial
      return next !== undefined
    }

    const accepted = () => {
      leftOut = images.filter((image) => !trial.kept.includes(image))
      if (refusals.length === 0) return undefined
      for (const [image, key] of keysOf(images))
        if (atFirst.includes(image) && !trial.kept.includes(image)) givenUp.add(key)
      lessons.images = tightest(lessons.images, tightest(proved, trial.proves ?? {}))
      suspected = tightest(suspected, trial.suggests ?? {})
      if (lessons.schemas.size > schemasRemembered) lessons.schemas.clear()
      for (const [key, form] of forms) lessons.schemas.set(key, form)
      return [
        forms.size > 0 && `a plainer schema for ${forms.size} of its tools`,
        trial.kept !== atFirst && `${trial.kept.length} of its ${images.length} images`,
      ]
        .filter(Boolean)
        .join(" and ")
    }

    return {
      body: () => {
        const withImages = withNotesFor(
          body,
          images.filter((image) => !trial.kept.includes(image)),
        )
        const mended = withSchemas(
          wire,
          withImages,
          tools.map((tool) => tool && schemaOf(tool)),
        )
        return dialect === "gemini" && wire === "completions" ? withToolNames(mended, nameForGemini) : mended
      },
      hasImages: () => trial.kept.length > 0,
      mends,
      accepted,
      toolNamed: (name) => renamed.find((own) => nameForGemini(own) === name) ?? name,
    }
  }

  return {
    begin,
    /** The images that the last accepted request went without. */
    leftOut: () => leftOut,
  }
}

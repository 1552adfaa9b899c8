import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import { randomUUID } from "node:crypto"
import type { ListedModel } from "../../domain/account/Model.ts"
import type { Unit } from "../../domain/account/Quota.ts"
import type { ModelInput } from "../../domain/turn/Attempt.ts"
import type { Tool } from "../../domain/turn/Tool.ts"
import type { ListedImages } from "../../domain/wire/imageLimits.ts"
import { toolsBlamed } from "../../domain/wire/tools.ts"
import { layer as memoryTranscript } from "../../layers/MemoryTranscript.ts"
import { attempt } from "../../program.ts"
import { byPrice } from "../meter/chatReport.ts"
import { ledgerFor } from "../meter/record.ts"
import { inMemory } from "../transcript/incognito.ts"
import { probeCache } from "./cache.ts"
import { fail, pass } from "./Check.ts"
import { overhearing } from "./overhear.ts"
import { inTwoMinutes, reportThis } from "./turn.ts"

// What the wire assumes of each family of models, tried at GitHub.

const families = [/claude/i, /gpt/i, /gemini/i]

/** A grey square of 32 pixels. Gemini is said to take ten images, and the others more than they list. */
const square = {
  mimeType: "image/png",
  data: "iVBORw0KGgoAAAANSUhEUgAAACAAAAAgCAAAAABWESUoAAAAFklEQVR42mNoIAAYRhWMKhhVMFIVAABCAAAfN5c2AAAAAABJRU5ErkJggg==",
}
const imageCount = 11

/** It has each thing that some model is known to refuse, and so has its name. */
const awkward = {
  name: "1st_probe",
  description: "Takes the test's values.",
  parameters: {
    definitions: {
      Tree: { type: "object", properties: { children: { type: "array", items: { $ref: "#/definitions/Tree" } } } },
    },
    properties: {
      pair: { type: "array", items: [{ type: "string" }, { type: "number" }], additionalItems: false },
      list: { type: "array" },
      rows: { type: "array", items: { type: ["object", "null"], properties: { size: { enum: [1, 2] } } } },
      tree: { $ref: "#/definitions/Tree" },
      $filter: { type: "string" },
    },
    anyOf: [{ required: ["pair"] }, { required: ["list"] }],
  },
}

const probe = Effect.fnUntraced(
  function* (account: ModelInput, { id: model, vision }: ListedModel) {
    const refusals: Array<string> = []
    const heard: { given?: unknown; listed?: ListedImages | undefined } = {}

    const run: Tool["run"] = (call) =>
      Effect.sync(() => ((heard.given = call.arguments), { text: "ok", endsTurn: true }))

    const outcome = yield* attempt({
      ...account,
      model,
      conversation: `doctor:${randomUUID()}`,
      instructions: "You help to test a connection. Do as you are asked.",
      prompt: `Call the tool that you have, with the pair ["a", 1]. Ignore the images.`,
      images: Array.from({ length: vision ? imageCount : 0 }, () => square),
      tools: [{ ...awkward, run }],
      maxSteps: 2,
      onCharge: (yield* ledgerFor(account, {}))("doctor"),
    }).pipe(
      overhearing((call, request) => {
        heard.listed = request.listed
        return { ...call, mends: (refusal) => (refusals.push(refusal.message), call.mends(refusal)) }
      }),
      inTwoMinutes,
      Effect.result,
    )
    if (Result.isFailure(outcome)) return [fail(`wire ${model}`, outcome.failure.message, reportThis)]

    const { given, listed } = heard
    const ofSchema = refusals.find((words) => toolsBlamed(words, [{ name: awkward.name, schema: {} }]).length > 0)
    const ofImages = refusals.find((words) => words !== ofSchema)
    const seen = imageCount - (outcome.success.leftOut?.images ?? 0)
    const images = `it took ${seen} of ${imageCount}, and the list says ${listed?.count ?? "nothing"}`
    const schemas = ofSchema
      ? fail(`schemas ${model}`, `it took only a plainer form, after: ${ofSchema}`, reportThis)
      : given === undefined
        ? fail(`schemas ${model}`, "it took our form, but did not call the tool", reportThis)
        : pass(`schemas ${model}`, `it took our form, and gave ${JSON.stringify(given)}`)
    const withWords = ofImages ? `${images}. ${ofImages}` : images
    const isShort = seen < Math.min(imageCount, listed?.count ?? 1)
    return [
      schemas,
      ...(vision
        ? [isShort ? fail(`images ${model}`, withWords, reportThis) : pass(`images ${model}`, withWords)]
        : []),
    ]
  },
  inMemory,
  Effect.provide(memoryTranscript),
)

/** Three short calls to the cheapest model of each family. A plan that can name none has `auto` tried. */
export const probeWire = (account: ModelInput, listed: ReadonlyArray<ListedModel>, unit: Unit | undefined) => {
  const usable = listed.filter(({ disabled }) => !disabled).toSorted(byPrice(unit))
  const chosen = families.flatMap((family) => usable.find(({ id }) => family.test(id)) ?? [])
  const models = chosen.length > 0 ? chosen : usable.filter(({ id }) => id === "auto")
  return Effect.map(
    Effect.forEach(models, (model) => Effect.all([probe(account, model), probeCache(account, model.id)])),
    (checks) => checks.flat(2),
  )
}

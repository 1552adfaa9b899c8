import * as Effect from "effect/Effect"
import { shortDigest } from "../../domain/digest.ts"
import type { Image } from "../../domain/history/Row.ts"
import { isLarge } from "../../domain/runtime/oversized.ts"
import { refusedImage } from "../../domain/wire/images.ts"
import type { RuntimeLost } from "../../services/CopilotSdk.ts"
import type { SessionRequest } from "../../services/Sessions.ts"

const [scaledKept, refusalsKept] = [16, 100]

/** Gives a session each large image already scaled down, and none that `model` has refused. */
export const makeLargeImages = (
  model: string,
  { lease: { runtime }, conversation, scaled }: Omit<SessionRequest, "history">,
) => {
  const refusedBefore = conversation.known().refusedImages ?? []
  /** From an image as it is sent to its name in the binding. */
  const names = new Map<string, string>()

  const scaleDown = Effect.fnUntraced(function* (image: Image, isNew: boolean) {
    if (!isLarge(image)) return image
    const key = shortDigest(image.data)
    if (!isNew && refusedBefore.includes(shortDigest(model, key))) return refusedImage
    const small =
      scaled?.get(key) ?? (yield* Effect.catchTag(runtime.scaleDown(image), "SdkRefused", () => Effect.succeed(image)))
    scaled?.set(key, small)
    for (const oldest of [...(scaled?.keys() ?? [])].slice(0, -scaledKept)) scaled?.delete(oldest)
    names.set(shortDigest(small.data), shortDigest(model, key))
    return small
  })

  return {
    /** An image that is sent anew gets another chance. */
    fit: <A extends object>(
      message: A & { readonly images?: ReadonlyArray<Image> | undefined },
      isNew: boolean,
    ): Effect.Effect<A, RuntimeLost> =>
      message.images?.length
        ? Effect.map(
            Effect.forEach(message.images, (image) => scaleDown(image, isNew)),
            (images) => ({ ...message, images }),
          )
        : Effect.succeed(message),
    /** For the binding, once the last request has gone without `leftOut`. */
    refused: (leftOut: ReadonlyArray<Image>) => {
      const now = names.size > 0 ? leftOut.flatMap(({ data }) => names.get(shortDigest(data)) ?? []) : []
      const all = [...new Set([...refusedBefore, ...now])].slice(-refusalsKept)
      return all.length > 0 ? all : undefined
    },
  }
}

import type { CopilotSession, SessionConfigBase } from "@github/copilot-sdk"
import * as Schema from "effect/Schema"
import { Image } from "../../domain/history/Row.ts"

// The runtime scales a prompt's large image down once, but one from a tool or in a history anew for each model call.
// That takes it seconds. So a session with no model is sent each as a prompt, and says what it has made of it.

export const scalingConfig: SessionConfigBase = {
  model: "none",
  // Nothing can listen on port 0.
  provider: { type: "openai", baseUrl: "http://127.0.0.1:0" },
  modelCapabilities: { supports: { vision: true } },
}

const isImage = Schema.is(Image)

/** The image itself, if the runtime cannot read it. */
export const scaledBy = (session: CopilotSession, image: Image): Promise<Image> =>
  new Promise((resolve, reject) => {
    session.on("user.message", ({ data }) => {
      const scaled: unknown = data.attachments?.[0]
      resolve(isImage(scaled) ? { mimeType: scaled.mimeType, data: scaled.data } : image)
    })
    session.on("session.idle", () => resolve(image))
    session.rpc.send({ prompt: "image", attachments: [{ type: "blob", ...image }] }).catch(reject)
  })

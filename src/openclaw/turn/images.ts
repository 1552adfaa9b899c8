import * as Effect from "effect/Effect"
import type { Image } from "../../domain/history/Row.ts"
import { defined, type Loose } from "../host/defined.ts"
import { context, toolbox } from "../host/openclaw.ts"
import type { HostTurn } from "./HostTurn.ts"

/** A prompt's or a steering message's. `images` has bytes, and `media` says where the host has put each file. */
type Attached = Loose<Pick<HostTurn["params"], "images" | "imageOrder" | "media" | "userTurnTranscriptRecorder">>

const fromMedia = ({ params, workspace }: HostTurn, attached: Attached) => {
  const { config, agentId = "main", sandbox, workspaceDir: agentWorkspaceDir } = params
  const { images: existingImages, imageOrder, media, userTurnTranscriptRecorder } = attached
  const workspaceOnly = toolbox.staysInWorkspace?.(defined({ config, sessionAgentId: agentId })) ?? true
  return context.loadImages?.({
    ...defined({ config, existingImages, imageOrder, media, userTurnTranscriptRecorder }),
    ...defined({ localRoots: workspaceOnly ? undefined : context.mediaFolders?.(config ?? {}, agentId) }),
    ...(sandbox?.enabled && sandbox.fsBridge && { sandbox: { root: sandbox.workspaceDir, bridge: sandbox.fsBridge } }),
    prompt: "",
    // The core knows whether the model sees images, and tells it of those that it cannot.
    model: { input: ["image"] },
    workspaceDir: workspace,
    agentWorkspaceDir,
    workspaceOnly,
  })
}

const unreadable = "A file that came with this message could not be loaded. Say so, and ask for it again."

/** A message's images, under the agent's rules for files. `note` tells the model if some could not be loaded. */
export const loadImages = Effect.fnUntraced(function* (turn: HostTurn, attached: Attached) {
  const { images: inline = [], media = [] } = attached
  const pictures = media.filter(({ kind, contentType }) => kind === "image" || contentType?.startsWith("image/"))
  const given = { images: inline, failedMediaCount: pictures.length - inline.length }
  const loaded =
    media.length > 0 &&
    (yield* turn.host
      .call(async () => fromMedia(turn, attached))
      .pipe(Effect.catch(({ message }) => Effect.logWarning(`An attachment could not be loaded: ${message}`))))
  const { images, failedMediaCount } = loaded || given
  return {
    images: images.map(({ mimeType, data }): Image => ({ mimeType, data })),
    note: failedMediaCount > 0 ? unreadable : undefined,
  }
})

import type * as Sdk from "@github/copilot-sdk"
import * as Effect from "effect/Effect"
import { createRequire } from "node:module"
import { homedir } from "node:os"
import { join } from "node:path"
import { CopilotSdkMissing } from "../../services/CopilotSdk.ts"

export type SdkModule = Pick<typeof Sdk, "CopilotClient" | "CopilotRequestHandler" | "RuntimeConnection">

const attempt = (load: () => Promise<SdkModule>) =>
  Effect.tryPromise({ try: load, catch: (cause) => new CopilotSdkMissing({ missing: "sdk", cause }) })

/** Where OpenClaw once installed the SDK on demand. */
export const fallbackRoot = (): string => join(homedir(), ".openclaw/npm-runtime/copilot")

const fromFallback = async (): Promise<SdkModule> => {
  const require: (id: string) => SdkModule = createRequire(join(fallbackRoot(), "package.json"))
  return require("@github/copilot-sdk")
}

/** Node caches a module that loaded, and looks again for one that did not. */
export const loadSdk: Effect.Effect<SdkModule, CopilotSdkMissing> = attempt(() => import("@github/copilot-sdk")).pipe(
  Effect.catch(() => attempt(fromFallback)),
)

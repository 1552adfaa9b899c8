import * as Effect from "effect/Effect"
import { existsSync, mkdirSync, rmSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { homeDirOf } from "../account/account.ts"
import { channelOf, gatewayChannel } from "../host/conventions.ts"
import { defined } from "../host/defined.ts"
import { captureHost } from "../host/Host.ts"
import { agents, sessions } from "../host/openclaw.ts"
import { targetOf } from "../transcript/transcript.ts"
import type { HostTurn } from "../turn/HostTurn.ts"
import { ledgerFolderOf } from "./ledger.ts"

type Params = HostTurn["params"]

/** Gives true once the owner has the text. */
type Route = (text: string) => Promise<boolean>

const overChannel =
  ({ config: cfg = {} }: Params, channel: string, to: string, accountId?: string): Route =>
  async (text) => {
    const outcome = await sessions.sendNotice?.(defined({ cfg, channel, to, accountId, payloads: [{ text }] }))
    return outcome?.status === "sent"
  }

const inTranscript =
  (params: Params): Route =>
  async (text) => {
    // The host accepts a write to the run's own target only while the run lasts, so this builds a plain one.
    const { agentId, sessionId, sessionKey, storePath } = targetOf(params)
    const target = defined({ agentId, sessionId, sessionKey, storePath, config: params.config })
    return (await sessions.appendNotice?.({ ...target, text }))?.ok === true
  }

/** Discord takes a bare number for a channel's id. */
const addressOf = (channel: string, sender: string) =>
  channel === "discord" && /^\d+$/.test(sender) ? `user:${sender}` : sender

/**
 * The ways to reach an owner and nobody else, best first: the direct chat of this turn, then `commands.ownerAllowFrom`.
 */
const routesToOwner = (params: Params): Array<Route> => {
  const { trigger, senderIsOwner, chatType, messageTo, agentAccountId } = params
  const channel = channelOf(params)
  const external = channel === gatewayChannel ? undefined : channel
  const here = external ? messageTo && overChannel(params, external, messageTo, agentAccountId) : inTranscript(params)
  const ownerIsHere = trigger === "user" && senderIsOwner === true && chatType === "direct" && channel !== undefined

  const { commands, channels = {} } = params.config ?? {}
  const listed = (commands?.ownerAllowFrom ?? []).flatMap((entry) => {
    const [, named, id] = /^(?:([a-z][\w-]*):)?([^*]+)$/i.exec(String(entry).trim()) ?? []
    // An entry with no channel holds for every channel.
    const where = named ? [named.toLowerCase()] : external ? [external] : Object.keys(channels)
    return id ? where.map((on) => overChannel(params, on, addressOf(on, id.trim()))) : []
  })
  return ownerIsHere && here ? [here, ...listed] : listed
}

/** Gives false if no route reached the owner. It runs outside any turn, whose authority would have ended by now. */
const tellOwner = Effect.fnUntraced(function* (params: Params, text: string) {
  const host = captureHost()
  for (const route of routesToOwner(params)) {
    const told = yield* host
      .call(() => route(text))
      .pipe(
        // The host keeps a slow message in its queue, so a second try would tell the owner twice.
        Effect.timeoutOrElse({ duration: "30 seconds", orElse: () => Effect.succeed(true) }),
        Effect.catch(({ message }) => Effect.as(Effect.logWarning(`The owner could not be told: ${message}`), false)),
      )
    if (told) return true
  }
  return false
})

export interface Notice {
  readonly text: string
  /** The name of the empty file that stands for it. Of two processes, only one can create that. */
  readonly marker: string
  /** The markers of notices that say as much already. */
  readonly covered?: ReadonlyArray<string>
}

/** Gives the owner a notice, unless this agent or another has done so before. */
export const tellOwnerOnce = Effect.fnUntraced(function* (
  { params, plugin }: Pick<HostTurn, "params" | "plugin">,
  home: string,
  { text, marker, covered = [] }: Notice,
) {
  const { config } = params
  const homes = [home, ...agents.ids(config ?? {}).map((agentId) => homeDirOf({ config, agentId }, plugin))]
  if (homes.some((each) => [marker, ...covered].some((name) => existsSync(join(ledgerFolderOf(each), name))))) return

  const path = join(ledgerFolderOf(home), marker)
  yield* Effect.acquireUseRelease(
    Effect.try(() => (mkdirSync(ledgerFolderOf(home), { recursive: true }), writeFileSync(path, "", { flag: "wx" }))),
    () => tellOwner(params, text),
    // If the owner was not reached, the marker is removed so that the next turn tries again.
    (_, exit) => (exit._tag === "Success" && exit.value ? Effect.void : Effect.sync(() => rmSync(path))),
  )
})

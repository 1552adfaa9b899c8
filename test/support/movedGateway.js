// A gateway with the plugin, whose clock moves with the scripted account's, and whose heartbeats are run by hand.
import { rmSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { packPlugin } from "../../scripts/pack.js"
import { connect } from "./client.js"
import { openclawAt } from "./openclaw.js"
import { freePort, root, scratch, until } from "./system.js"

/**
 * `configure` gives the agents and their models. Heartbeats go to the owner, on the lab's channel. Until the first
 * `restart` the host's scheduler runs them too.
 */
export const startMovedGateway = async (model, configure) => {
  const [home, port] = [scratch("moved"), await freePort()]
  const shiftFile = join(home, "shift")
  let shift = 0
  writeFileSync(shiftFile, new Float64Array(1))
  const env = { LAB_DATE_SHIFT: shiftFile, OPENCLAW_SKIP_CRON: "" }
  const openclaw = openclawAt({ home, port, modelUrl: model.url, env, preloads: ["moved-date.cjs"] })
  openclaw.configure({})
  await openclaw.install(`npm-pack:${packPlugin(home)}`)
  const { plugins } = openclaw.readConfig()
  const config = await configure(openclaw)
  openclaw.configure({
    plugins: {
      ...plugins,
      load: { paths: [join(root, "test/host/lab-plugin")] },
      entries: { ...plugins.entries, lab: { enabled: true, config: { channelOnly: true } } },
    },
    channels: { lab: { enabled: true } },
    commands: { ownerAllowFrom: ["lab:owner"] },
    skills: { load: { watch: false } },
    ...config,
  })

  let running, client
  const stop = async () => (client?.close(), running?.stop())
  const restart = async () => {
    await stop()
    running = await openclaw.start()
    client = await connect(port)
  }
  const close = async () => {
    await stop()
    rmSync(home, { recursive: true, force: true })
  }

  // The host makes its heartbeat jobs only while its scheduler is on. That would run them at each jump of the clock.
  const beating = Object.entries(config.agents.entries).flatMap(([id, { heartbeat }]) => (heartbeat ? id : []))
  const jobs = new Map()
  try {
    await restart()
    await until(async () => {
      for (const { name, id } of (await client.request("cron.list", { includeDisabled: true })).jobs) jobs.set(name, id)
      return beating.every((id) => jobs.has(`heartbeat-${id}`))
    })
    openclaw.env.OPENCLAW_SKIP_CRON = "1"
  } catch (error) {
    await close()
    throw error
  }

  return {
    openclaw,
    restart,
    close,
    client: () => client,
    now: () => Date.now() + shift,
    moveTo: (time) => {
      model.moveClock((time - Date.now() - shift) / 60_000)
      writeFileSync(shiftFile, new Float64Array([(shift = time - Date.now())]), { flag: "r+" })
    },
    heartbeat: async (agent) => {
      const id = jobs.get(`heartbeat-${agent}`)
      const ended = client.next(
        ({ event, payload }) => event === "cron" && payload.jobId === id && payload.action === "finished",
      )
      await client.request("cron.run", { id, mode: "force" })
      const { status, error } = await ended
      if (status !== "ok") throw new Error(`The heartbeat of ${agent} ended as ${status}: ${error}`)
    },
  }
}

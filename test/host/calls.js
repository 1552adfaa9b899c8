import { randomUUID } from "node:crypto"

/** Adds the ways to use a gateway that has the lab plugin. They go through `lab.client`. */
export const withLabPlugin = (lab) => {
  lab.notes = async (key) => (await lab.client.request("lab.notes", { key })).notes

  /** Runs a job to its end. It stays, due in a day: `cron.remove` gives the host 10 s, which a slow disk can exceed. */
  lab.runJob = async ({ payload, ...job }) => {
    const { id } = await lab.client.request("cron.add", {
      name: randomUUID(),
      agentId: "main",
      schedule: { kind: "every", everyMs: 86_400_000 },
      sessionTarget: "isolated",
      payload: { kind: "agentTurn", ...payload },
      delivery: { mode: "none" },
      ...job,
    })
    const finished = lab.client.next(
      ({ event, payload: about }) => event === "cron" && about.jobId === id && about.action === "finished",
    )
    await lab.client.request("cron.run", { id, mode: "force" })
    return finished
  }

  /** A room of the lab's chat channel. */
  lab.room = async ({ model, agent = "main", group = false }) => {
    const room = randomUUID()
    const chat = await lab.client.chat({ model, key: `agent:${agent}:lab:${group ? "group" : "direct"}:${room}` })
    const seen = async (...kinds) => (await lab.notes(room)).filter(({ kind }) => kinds.includes(kind))
    const texts = async (...kinds) => (await seen(...kinds)).map(({ text }) => text)
    const say = (text, more) => lab.client.request("lab.receive", { room, sessionKey: chat.key, text, group, ...more })
    return {
      ...chat,
      room,
      seen,
      texts,
      say,
      /** Gives the answer. */
      ask: async (text, more) => {
        const before = (await texts("final")).length
        await say(text, more)
        return (await texts("final")).slice(before).join("\n")
      },
    }
  }
  return lab
}

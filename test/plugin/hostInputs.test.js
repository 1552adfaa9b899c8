// What a host may give a turn besides its prompt, with OpenClaw's own helpers and no gateway.
import { mkdirSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, it, vi } from "vitest"
import { png } from "../support/images.js"
import { call, toolResultsIn } from "../support/script.js"
import { until } from "../support/system.js"
import { calls, on, paramsOf, startSubscriber as start } from "./calls.js"

const withTools = (...tools) => ({
  hostCapabilities: {
    createToolSurface: () => tools.map((tool) => ({ description: "A tool.", parameters: { type: "object" }, ...tool })),
    bindToolSurface: (bound) => bound,
    assertActive: () => undefined,
  },
})

describe("media", () => {
  const workspaceDir = join(process.env.HOME, "workspace")
  const imageAt = (folder) => {
    const path = join(folder, "photo.png")
    mkdirSync(folder, { recursive: true })
    writeFileSync(path, Buffer.from(png().data, "base64"))
    return { path, contentType: "image/png" }
  }
  const inline = { type: "image", ...png(3) }

  it.each([
    ["is loaded", () => ({ media: [imageAt(workspaceDir)] }), 1, false],
    [
      "joins the images that the host has loaded",
      () => ({ media: [imageAt(workspaceDir)], images: [inline] }),
      2,
      false,
    ],
    [
      "is not sent twice",
      () => ({ media: [imageAt(workspaceDir)], images: [inline], imageOrder: ["inline"] }),
      1,
      false,
    ],
    ["that is gone is reported", () => ({ media: [{ path: join(workspaceDir, "gone.png"), kind: "image" }] }), 0, true],
    [
      "outside the agent's folders is not read",
      () => ({ media: [imageAt(join(process.env.HOME, "private"))] }),
      0,
      true,
    ],
  ])("%s", async (_, given, images, reported) => {
    const { harness, server } = await start({})
    await calls.turn(harness, on("thrifty", { workspaceDir, ...given() }))
    const prompt = server.requests[0].messages.at(-1)
    expect([prompt.images, prompt.text.includes("could not be loaded")]).toEqual([images, reported])
  })

  it.each([
    ["is asked for if the message names any", { user: { media: [{ path: "a.pdf" }] } }, 1],
    ["is not asked for otherwise", undefined, 0],
  ])("of an earlier message %s", async (_, marks, asked) => {
    const { harness, server } = await start({})
    const prepareContextMedia = vi.fn(async () => ({ text: "THE-FILE", images: [] }))
    const hostCapabilities = { ...withTools().hostCapabilities, prepareContextMedia }
    await calls.turn(harness, on("thrifty", { hostCapabilities, marks }))
    expect(prepareContextMedia).toHaveBeenCalledTimes(asked)
    expect(server.requests[0].messages.filter(({ text }) => text.includes("THE-FILE"))).toHaveLength(asked)
  })

  it("is known to a sandbox's tools by its short name, unless two files have that", async () => {
    const { harness } = await start({})
    const pathOf = (name) => `media/inbound/openclaw-staged-${"a".repeat(64)}/input-${name}`
    const media = ["file_1.pdf", "file_1.txt", "file_2.pdf"].map((name) => ({ path: pathOf(name), staged: true }))
    const { hostCapabilities } = withTools()
    const createToolSurface = vi.spyOn(hostCapabilities, "createToolSurface")
    await calls.turn(harness, on("thrifty", { hostCapabilities, media: [...media, { path: pathOf("file_3.pdf") }] }))
    expect(Object.fromEntries(createToolSurface.mock.calls[0][0].stagedMediaPaths)).toEqual({
      "file_1.pdf": media[0].path,
      "file_1.txt": media[1].path,
      "file_2.pdf": media[2].path,
      file_2: media[2].path,
    })
  })

  it("of a message that steers the turn is loaded too", async () => {
    const { harness, server } = await start({})
    const reply = Promise.withResolvers()
    server.play(() => reply.promise)
    let handle
    const replyOperation = { attachBackend: (given) => (handle = given), detachBackend: () => undefined }
    const turn = calls.turn(harness, on("thrifty", { workspaceDir, replyOperation }))
    await until(() => server.requests.length > 0)
    const steering = handle.queueMessage("and this", { media: [imageAt(workspaceDir)] })
    server.play((request) => (request.last.includes("and this") ? "ok" : call("again")))
    reply.resolve(call("again"))
    await Promise.all([turn, steering])
    expect(server.requests.at(-1).messages.at(-1).images).toBe(1)
  })
})

it("the answer of 2026.9.6's heartbeat tool reaches the host, with its hidden scratch", async () => {
  const { harness, server } = await start({})
  const response = { outcome: "done", notify: false, summary: "All is well." }
  const details = Object.defineProperty({ status: "accepted", ...response }, "scratch", { value: "notes" })
  const tools = withTools({ name: "heartbeat_respond", execute: async () => ({ content: [], details }) })
  server.play([call("heartbeat_respond"), "NO_REPLY"])
  const { heartbeatToolResponse } = await harness.runAttempt(await paramsOf(on("thrifty", tools)))
  expect(heartbeatToolResponse).toEqual({ ...response, scratch: "notes" })
})

it("a caller's tool with the name of another host's tool search is held to the run's policy", async () => {
  const { harness, server } = await start({})
  server.play([call("dispatch_action"), "ok"])
  const clientTools = [{ function: { name: "dispatch_action", parameters: { type: "object" } } }]
  await calls.turn(harness, on("thrifty", { ...withTools(), clientTools, toolExecutionAllow: ["read"] }))
  expect(toolResultsIn(server.requests.at(-1))).toEqual([expect.stringContaining("unavailable in this run")])
})

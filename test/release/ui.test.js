import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { expect, it } from "vitest"
import { useOwnLab } from "../host/lab.js"
import { gatewayToken } from "../support/openclaw.js"
import { call, hiddenCall, toolResultsIn } from "../support/script.js"
import { until } from "../support/system.js"
import { openPage } from "./browser.js"

const lab = await useOwnLab()

// An agent's first turn waits while the host builds every agent's model catalog, for minutes on a slow machine.
const patience = 400_000

/**
 * Gives a way to wait until the page has loaded its chat and gone quiet. On any runtime, a message typed while the
 * page loads its history can stay in its queue for good.
 */
const watchRequests = (page) => {
  const open = new Set()
  let started = false
  let changed = 0
  const track = ({ payload }) => {
    const { type, id, method } = JSON.parse(payload)
    if (type === "req" && /^(chat|sessions)\./.test(method)) {
      open.add(id)
      started ||= method === "chat.startup"
      changed = Date.now()
    } else if (open.has(id)) {
      open.delete(id)
      changed = Date.now()
    }
  }
  page.on("websocket", (socket) => socket.on("framesent", track).on("framereceived", track))
  return () => {
    const from = Date.now()
    return until(() => started && open.size === 0 && Date.now() - Math.max(from, changed) > 2000, patience)
  }
}

it("the Control UI streams a reply, shows a tool, takes an answer, stops, and shows each message once", async () => {
  const { key } = await lab.chat({ key: "agent:main:tea" })
  const page = await openPage()
  page.setDefaultTimeout(patience)
  const settled = watchRequests(page)
  await page.goto(`http://127.0.0.1:${lab.port}/chat?session=${key}#token=${gatewayToken}`)
  // The hidden announcement for screen readers may repeat a reply.
  const thread = page.locator(".chat-thread > :not(.chat-transcript-announcement)")
  const shown = (text) => thread.getByText(text).first().waitFor()
  const stop = page.getByRole("button", { name: /^Stop/ })
  const type = async (text) => {
    // A reply is shown before its turn is over, and a message typed then would steer that turn.
    await stop.waitFor({ state: "hidden" })
    await settled()
    await page.locator("textarea:visible").first().fill(text)
    await page.keyboard.press("Enter")
  }

  writeFileSync(join(lab.openclaw.workspace, "pantry.txt"), "coffee, rice")
  lab.play([call("read", { path: "pantry.txt" }), "You have coffee and rice, but no tea."])
  await type("What is in the pantry?")
  await shown("but no tea.")
  await shown("pantry.txt")

  const questions = [
    {
      id: "tea",
      header: "Tea",
      question: "Which tea shall I order?",
      options: [{ label: "Assam" }, { label: "Sencha" }],
    },
  ]
  lab.play([hiddenCall("ask_user", { questions }), "Sencha it is."])
  await type("Order some.")
  await page.getByRole("radio", { name: /Sencha/ }).click()
  // SCREENSHOT=docs/control-ui.png renews the README's picture.
  if (process.env.SCREENSHOT)
    await page.screenshot({ path: process.env.SCREENSHOT, clip: { x: 260, y: 0, width: 840, height: 900 } })
  await page.getByRole("button", { name: "Submit" }).click()
  await shown("Sencha it is.")
  expect(toolResultsIn(lab.last()).at(-1)).toContain("Sencha")

  // This reply never ends, so only streaming can show it.
  lab.play([{ text: "Tea was first drunk in", ending: "hang" }])
  await type("Tell me its history.")
  await shown("Tea was first drunk in")
  await stop.click()
  await until(() => lab.last().signal.aborted)

  await page.reload()
  await shown("Tea was first drunk in")
  const messages = [
    "What is in the pantry?",
    "but no tea.",
    "Order some.",
    "Sencha it is.",
    "Tell me its history.",
    "Tea was first drunk in",
  ]
  expect(await Promise.all(messages.map((text) => thread.getByText(text).count()))).toEqual(messages.map(() => 1))
})

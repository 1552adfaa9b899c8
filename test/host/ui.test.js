import { execFileSync } from "node:child_process"
import { join } from "node:path"
import { chromium } from "playwright-core"
import { expect, it, onTestFinished } from "vitest"
import { gatewayToken } from "../support/openclaw.js"
import { call, hiddenCall, toolResultsIn } from "../support/script.js"
import { root, until } from "../support/system.js"
import { useLab } from "./lab.js"

const lab = useLab()

const findChromium = () => process.env.CHROMIUM ?? execFileSync("sh", ["-c", "command -v chromium || command -v chromium-browser || true"], { encoding: "utf8" }).trim()

const openPage = async () => {
  const args = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
  const browser = await chromium.launch({ executablePath: findChromium(), args })
  onTestFinished(() => browser.close())
  return browser.newPage({ viewport: { width: 1100, height: 760 } })
}

it.skipIf(!findChromium())("the Control UI streams a reply, shows a tool, takes an answer, stops, and shows each message once (needs Chromium)", async () => {
  const { key } = await lab.chat({ key: "agent:second:tea" })
  const page = await openPage()
  page.setDefaultTimeout(30_000)
  await page.goto(`http://127.0.0.1:${lab.port}/chat?session=${key}#token=${gatewayToken}`)
  const thread = page.locator(".chat-thread")
  const shown = (text) => thread.getByText(text).first().waitFor()
  const type = async (text) => {
    await page.locator("textarea").first().fill(text)
    await page.keyboard.press("Enter")
  }

  const ending = Promise.withResolvers()
  const questions = [{ id: "tea", header: "Tea", question: "Which tea shall I order?", options: [{ label: "Assam" }, { label: "Sencha" }] }]
  lab.play([call("exec", { command: "echo no tea left" }), hiddenCall("ask_user", { questions }), { text: ["Sencha it is. ", "The order is on your list."], pauseMillis: 1500 }])
  await type("Check the pantry and order some tea.")
  await page.getByText("Which tea shall I order?").first().waitFor()
  await page.screenshot({ path: "/tmp/x/q.png" })
  await page.getByRole("radio", { name: /Sencha/ }).click()
  await page.getByRole("button", { name: "Submit" }).click()
  await shown("Sencha it is.")
  expect(await thread.getByText("The order is on your list.").count()).toBe(0)
  await shown("The order is on your list.")
  expect(toolResultsIn(lab.last()).at(-1)).toContain("Sencha")
  await page.screenshot({ path: "/tmp/x/r.png" })

  lab.play([{ text: "Tea was first drunk in", ending: "hang" }])
  await type("Tell me its history.")
  await shown("Tea was first drunk in")
  await page.getByRole("button", { name: /^Stop/ }).click()
  await until(() => lab.last().signal.aborted)

  await page.reload()
  await shown("Tea was first drunk in")
  const messages = ["Check the pantry and order some tea.", "The order is on your list.", "Tell me its history.", "Tea was first drunk in"]
  expect(await Promise.all(messages.map((text) => thread.getByText(text).count()))).toEqual([1, 1, 1, 1])
})

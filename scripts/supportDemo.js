// `npm run start:support [folder]`: the support backend, until Ctrl-C.
import { rmSync } from "node:fs"
import { join } from "node:path"
import { startModelServer } from "../src/testing/modelServer.ts"
import { root, scratch } from "../test/support/system.js"
import { startSupport } from "./support.js"

const slowly = (text) => ({ text: text.split(/(?= )/), pauseMillis: 250, credits: 1 })

const model = await startModelServer(({ messages, last }) => {
  if (messages.at(-1).role === "tool") return slowly(`${last} Is there anything else?`)
  const [, amount] = /refund\D*(\d+)/i.exec(last) ?? []
  if (amount) return { toolCalls: [{ name: "refund", arguments: { amount: Number(amount) } }], credits: 1 }
  return slowly(
    "I am a scripted model, and I write slowly so that you can reload the page meanwhile. " +
      "Ask me to refund 20, which I do at once, or to refund 250, which waits for your approval.",
  )
})
model.bill({ unit: "credits", allowed: 10_000 })

const [example, home] = [process.argv[2] ?? join(root, "examples/support"), scratch("support")]
const { links, child, exited } = await startSupport({ example, home, model, onLine: console.log })
for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => child.kill(signal))
console.log("Open a user's page. The model is scripted, so no account is needed. Ctrl-C stops the server.")
for (const [user, link] of Object.entries(links)) console.log(`${user}: ${link}`)

await exited
await model.close()
rmSync(home, { recursive: true, force: true, maxRetries: 3 })

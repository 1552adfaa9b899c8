// `npm run bench [part…]`
import { cpus } from "node:os"
import { clusterCapacity, clusterTurns, takeover } from "./cluster.js"
import { cpu } from "./cpu.js"
import { day } from "./day.js"
import { gateway, installation, registration } from "./gateway.js"
import { largeTranscript, longFiles, rebuild } from "./history.js"
import { crowd, ownTime, turns } from "./library.js"
import { longReply } from "./longReply.js"
import { header } from "./measure.js"
import { startModel } from "./model.js"

const parts = {
  turns,
  cpu,
  longReply,
  ownTime,
  crowd,
  rebuild,
  longFiles,
  largeTranscript,
  clusterTurns,
  takeover,
  clusterCapacity,
  registration,
  installation,
  gateway,
  day,
}
const chosen = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(parts)
const unknown = chosen.filter((name) => !(name in parts))
if (unknown.length > 0)
  throw new Error(`There is no part named ${unknown.join(", ")}. Choose from: ${Object.keys(parts).join(", ")}`)

console.log(`${cpus().length} × ${cpus()[0].model}, Node ${process.version}. Medians.\n\n${header}`)
const model = await startModel()
try {
  for (const name of chosen) {
    await parts[name](model)
    console.error(`${name} was over after ${Math.round(process.uptime())} s`)
  }
} finally {
  model.close()
}

// Preloaded into OpenClaw under test. In each of its threads, `Date` runs ahead by the milliseconds in a file.
const { openSync, readSync } = require("node:fs")

const [file, shift] = [openSync(process.env.LAB_DATE_SHIFT), new Float64Array(1)]
const realNow = Date.now

const now = () => (readSync(file, shift, 0, 8, 0), realNow() + shift[0])

globalThis.Date = new Proxy(Date, {
  construct: (target, given, as) => Reflect.construct(target, given.length > 0 ? given : [now()], as),
  get: (target, name) => (name === "now" ? now : target[name]),
})

// Preloaded into OpenClaw under test. It has no switch for some of its calls to the internet.
const dns = require("node:dns")
const net = require("node:net")

const isLoopback = (host) => host === undefined || /^(localhost|127\.\d+\.\d+\.\d+|::1)$/.test(host)
const refusal = (host) => Object.assign(new Error(`Tests stay on loopback: refused ${host}`), { code: "ENOTFOUND" })

const connect = Reflect.get(net.Socket.prototype, "connect")
net.Socket.prototype.connect = function (...args) {
  const [first, second] = Array.isArray(args[0]) ? args[0] : args
  const host = typeof first === "object" ? first.host : typeof second === "string" ? second : undefined
  if (isLoopback(host ?? undefined)) return connect.apply(this, args)
  process.nextTick(() => this.destroy(refusal(host)))
  return this
}

const { lookup } = dns
dns.lookup = (host, ...rest) =>
  isLoopback(host) ? lookup(host, ...rest) : process.nextTick(rest.at(-1), refusal(host))
const { lookup: lookupPromise } = dns.promises
dns.promises.lookup = (host, ...rest) =>
  isLoopback(host) ? lookupPromise(host, ...rest) : Promise.reject(refusal(host))
require("node:module").syncBuiltinESMExports()

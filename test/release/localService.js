// A provider's `localService`: after loading for some milliseconds, it serves on its port what the scripted model does.
import { createServer } from "node:net"
import { joinTo } from "../support/network.js"

const [port, modelPort, loadingMillis] = process.argv.slice(2).map(Number)

const server = createServer((socket) => joinTo(modelPort, socket))
setTimeout(() => server.listen(port, "127.0.0.1"), loadingMillis)

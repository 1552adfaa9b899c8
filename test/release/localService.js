// A provider's `localService`: after loading for some milliseconds, it serves on its port what the scripted model does.
import { connect, createServer } from "node:net"

const [port, modelPort, loadingMillis] = process.argv.slice(2).map(Number)

const server = createServer((socket) => {
  const model = connect(modelPort, "127.0.0.1").on("error", () => socket.destroy())
  socket.on("error", () => model.destroy())
  socket.pipe(model).pipe(socket)
})
setTimeout(() => server.listen(port, "127.0.0.1"), loadingMillis)

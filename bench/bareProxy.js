import { once } from "node:events"
import { Agent, createServer, request } from "node:http"

/** The least that can stand between the runtime and an endpoint: it pipes the bytes, and reads none. */
export const bareProxy = async (model) => {
  const agent = new Agent({ keepAlive: true })
  const server = createServer({ keepAliveTimeout: 0 }, (asked, answer) => {
    const { url, method, headers } = asked
    const passOn = (reply) => reply.pipe(answer.writeHead(reply.statusCode, reply.headers))
    asked.pipe(request(model.url + url, { method, headers, agent }, passOn))
  }).listen(0, "127.0.0.1")
  await once(server, "listening")
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    [Symbol.dispose]: () => (server.close().closeAllConnections(), agent.destroy()),
  }
}

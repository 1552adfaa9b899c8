// An HTTP service for many users. Each brings a GitHub token, and one runtime serves them all.
//   curl -N localhost:3000/holiday -H "authorization: Bearer $TOKEN" -d "Where shall I go?"
import { Effect, ManagedRuntime, Redacted, Stream } from "effect"
import { hash } from "node:crypto"
import { createServer, type IncomingMessage, type ServerResponse } from "node:http"
import { text } from "node:stream/consumers"
import * as Copilot from "openclaw-copilot-effect"

const runtime = ManagedRuntime.make(Copilot.layer({ shareRuntime: true }))

const serve = Effect.fn("serve")(function* (request: IncomingMessage, response: ServerResponse) {
  const token = /^Bearer (.+)/i.exec(request.headers.authorization ?? "")?.[1]
  if (!token) return void response.writeHead(401).end("Send a GitHub token as a bearer token.\n")
  const user = hash("sha256", token)
  const send = (event: object) => Effect.sync(() => response.write(`${JSON.stringify(event)}\n`))

  response.writeHead(200, { "content-type": "application/x-ndjson" })
  yield* Copilot.stream({
    conversation: `${user}${request.url}`,
    prompt: yield* Effect.promise(() => text(request)),
    credential: { gitHubToken: Redacted.make(token), profileId: user, profileVersion: "1" },
  }).pipe(
    Stream.runForEach(send),
    Effect.catchAll(({ _tag, message }) => send({ _tag, message })),
  )
  return void response.end()
})

const server = createServer((request, response) => {
  // A client that hangs up interrupts its turn, which ends the model request.
  const hungUp = new AbortController()
  response.on("close", () => hungUp.abort())
  void runtime.runPromiseExit(serve(request, response), { signal: hungUp.signal })
})

const port = Number(process.env["PORT"] ?? 3000)
server.listen(port, "127.0.0.1", () => console.log(`Listening on port ${port}`))

for (const signal of ["SIGINT", "SIGTERM"]) {
  process.once(signal, () => {
    server.close().closeAllConnections()
    void runtime.dispose()
  })
}

// What a runner's port does for those who have no secret, and for one who sends too much.
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Redacted from "effect/Redacted"
import { hash } from "node:crypto"
import { connect } from "node:net"
import { Readable } from "node:stream"
import { pipeline } from "node:stream/promises"
import { connect as connectTls } from "node:tls"
import { afterAll, beforeAll, expect, inject, it } from "vitest"
import * as Cluster from "../../src/library/cluster.ts"
import { startModelServer } from "../../src/testing/index.ts"
import { secret, startCluster } from "../support/cluster.js"
import { createDatabase, postgresAt } from "../support/postgres.js"
import { freePort } from "../support/system.js"

let [url, model, cluster, runner] = []
beforeAll(async () => {
  url = await createDatabase(inject("postgres"))
  model = await startModelServer(["ok"])
  cluster = await startCluster(url, model)
  runner = await cluster.addRunner()
  await cluster.settled()
})
afterAll(async () => {
  await cluster.close()
  await model.close()
})

const toRunner = () => ({ host: "127.0.0.1", port: runner.port })
const withKey = (text) =>
  connectTls({
    ...toRunner(),
    ciphers: "TLS_AES_128_GCM_SHA256",
    pskCallback: () => ({ identity: "any", psk: hash("sha256", text, "buffer") }),
  })

/** Sends the transport's own ping, and gives the first answer. Undefined if the socket closes with none. */
const answerOn = (socket) =>
  new Promise((resolve) => {
    socket.on("error", () => {}).on("close", () => resolve(undefined))
    socket.on("data", (data) => String(data).includes("_tag") && (resolve(JSON.parse(data)), socket.destroy()))
    socket.write('{"_tag":"Ping"}\n')
  })

it("only a client that has the secret is answered", async () => {
  const others = [
    connect(toRunner()),
    connectTls({ ...toRunner(), rejectUnauthorized: false }),
    connectTls({ ...toRunner(), rejectUnauthorized: false, maxVersion: "TLSv1.2" }),
    withKey("another-made-up-secret"),
    withKey(""),
  ]
  expect(await Promise.all(others.map(answerOn))).toEqual(others.map(() => undefined))
  expect(await answerOn(withKey(Redacted.value(secret)))).toEqual({ _tag: "Pong" })
})

it("an endless line is cut off, with the secret or without, and the runner goes on", async () => {
  const piece = Buffer.alloc(2 ** 20, "a")
  for (const [open, mostMebibytes] of [
    [() => connect(toRunner()), 16],
    [() => withKey(Redacted.value(secret)), 96],
  ]) {
    let sent = 0
    const pieces = function* () {
      while (sent++ < 200) yield piece
    }
    await expect(pipeline(Readable.from(pieces(), { highWaterMark: 1 }), open().resume())).rejects.toThrow()
    expect(sent).toBeLessThan(mostMebibytes)
  }
  expect((await cluster.run(cluster.client.attempt({ conversation: "c", prompt: "Hi." }))).text).toBe("ok")
  const decisions = [{ id: "call", result: "x".repeat(2 ** 26) }]
  await expect(cluster.run(cluster.client.resume({ conversation: "c", decisions }))).rejects.toThrow("over 64 MiB")
})

it("no runner and no client starts without the secret, or with a wrong one", async () => {
  const port = await freePort()
  const failureOf = (node) =>
    Effect.runPromise(Effect.flip(Effect.scoped(Layer.build(Layer.provide(node, postgresAt(url))))))
  for (const [given, message] of [
    ...[undefined, Redacted.make(" ".repeat(20)), Redacted.make("short"), "a-secret-that-is-not-redacted"].map(
      (each) => [each, "COPILOT_EFFECT_CLUSTER_SECRET"],
    ),
    [Redacted.make("another-made-up-secret"), "refused this node's secret"],
  ])
    for (const node of [
      Cluster.layerClient({ secret: given }),
      Cluster.layerRunner({ host: "127.0.0.1", port, secret: given }),
    ])
      expect(String(await failureOf(node))).toContain(message)
  expect(await cluster.query("SELECT address FROM cluster_runners")).toEqual([{ address: `127.0.0.1:${runner.port}` }])
  expect(runner.log).not.toContain(Redacted.value(secret))
})

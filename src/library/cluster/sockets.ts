import * as NodeSocket from "@effect/platform-node/NodeSocket"
import * as NodeSocketServer from "@effect/platform-node/NodeSocketServer"
import type { RunnerAddress } from "effect/cluster/RunnerAddress"
import { RpcClientProtocol } from "effect/cluster/Runners"
import { ShardingConfig } from "effect/cluster/ShardingConfig"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Redacted from "effect/Redacted"
import * as RpcClient from "effect/rpc/RpcClient"
import * as RpcSerialization from "effect/rpc/RpcSerialization"
import { Socket } from "effect/socket/Socket"
import { once } from "node:events"
import { connect } from "node:tls"
import { codeOf } from "../../layers/files/disk.ts"
import { largestMessageBytes } from "./protocol.ts"

/*
 * The sockets under the cluster's transport: TLS with a pre-shared key, which proves each side to the other and needs no
 * certificate. Without `noDelay`, TCP holds a batch of events back for 40 ms.
 */

export type Key = Redacted.Redacted<Buffer>

const tls = { minVersion: "TLSv1.3", ciphers: "TLS_AES_128_GCM_SHA256", noDelay: true } as const

const toRunner = ({ host, port }: RunnerAddress, key: Key) => ({
  ...tls,
  host,
  port,
  pskCallback: () => ({ identity: "copilot", psk: Redacted.value(key) }),
  // Node asks this only about a server that has shown a certificate, and so has not used the key.
  checkServerIdentity: () => new Error("The server does not have the cluster's secret."),
})

/** A binary format would change a tool's text that has half a surrogate pair. */
const linesOfJson = (maxBufferSize: number | "unbounded") => RpcSerialization.layerNdjsonWith({ maxBufferSize })

/** What a runner sends has no bound, since a batch of events may have the images of many results. */
export const connections = (key: Key) =>
  Layer.effect(
    RpcClientProtocol,
    Effect.map(RpcSerialization.RpcSerialization, (format) =>
      RpcClientProtocol.of({
        codecFor: format.codecFor,
        make: (address) =>
          RpcClient.makeProtocolSocket().pipe(
            Effect.provideServiceEffect(Socket, NodeSocket.makeTls({ ...toRunner(address, key), openTimeout: 1000 })),
            Effect.provideService(RpcSerialization.RpcSerialization, format),
          ),
      }),
    ),
  ).pipe(Layer.provide(linesOfJson("unbounded")))

export const listener = (address: RunnerAddress, key: Key) =>
  Layer.unwrap(
    Effect.map(ShardingConfig, ({ runnerListenAddress }) => {
      const { host, port } = Option.getOrElse(runnerListenAddress, () => address)
      const pskCallback = () => Redacted.value(key)
      const server = NodeSocketServer.layerTls({ ...tls, host, port, pskCallback, handshakeTimeout: 5000 })
      return Layer.merge(server, linesOfJson(largestMessageBytes))
    }),
  )

/** Whether a runner takes this key. Undefined if that cannot be told, as when it is gone. */
export const takesKey = (address: RunnerAddress, key: Key): Effect.Effect<boolean | undefined> =>
  Effect.acquireUseRelease(
    Effect.sync(() => connect(toRunner(address, key)).on("error", () => undefined)),
    (socket) =>
      Effect.promise((signal) =>
        once(socket, "secureConnect", { signal }).then(
          () => true,
          (error: unknown) =>
            /ALERT_(ILLEGAL_PARAMETER|DECRYPT_ERROR)/.test(String(codeOf(error))) ? false : undefined,
        ),
      ),
    (socket) => Effect.sync(() => socket.destroy()),
  ).pipe(Effect.timeoutOption("1 second"), Effect.map(Option.getOrUndefined))

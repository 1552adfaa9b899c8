import * as NodeSocket from "@effect/platform-node/NodeSocket"
import * as NodeSocketServer from "@effect/platform-node/NodeSocketServer"
import type { RunnerAddress } from "effect/cluster/RunnerAddress"
import { RpcClientProtocol } from "effect/cluster/Runners"
import { ShardingConfig } from "effect/cluster/ShardingConfig"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as RpcClient from "effect/rpc/RpcClient"
import * as RpcSerialization from "effect/rpc/RpcSerialization"
import { Socket } from "effect/socket/Socket"

// The sockets under the cluster's transport. Without `noDelay`, TCP holds a batch of events back for 40 ms.

/** A binary format would change a tool's text that has half a surrogate pair. A message may have 32 MiB of images. */
const serialization = RpcSerialization.layerNdjsonWith({ maxBufferSize: "unbounded" })

const makeConnect = Effect.map(RpcSerialization.RpcSerialization, (format) =>
  RpcClientProtocol.of({
    codecFor: format.codecFor,
    make: ({ host, port }) =>
      RpcClient.makeProtocolSocket().pipe(
        Effect.provideServiceEffect(Socket, NodeSocket.makeNet({ host, port, noDelay: true, openTimeout: 1000 })),
        Effect.provideService(RpcSerialization.RpcSerialization, format),
      ),
  }),
)

export const connections = Layer.provideMerge(Layer.effect(RpcClientProtocol, makeConnect), serialization)

export const listener = (address: RunnerAddress) =>
  Layer.unwrap(
    Effect.map(ShardingConfig, ({ runnerListenAddress }) => {
      const { host, port } = Option.getOrElse(runnerListenAddress, () => address)
      return NodeSocketServer.layer({ host, port, noDelay: true })
    }),
  )

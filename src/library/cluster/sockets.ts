import type { RunnerAddress } from "@effect/cluster/RunnerAddress"
import { RpcClientProtocol } from "@effect/cluster/Runners"
import { ShardingConfig } from "@effect/cluster/ShardingConfig"
import * as NodeSocket from "@effect/platform-node/NodeSocket"
import * as NodeSocketServer from "@effect/platform-node/NodeSocketServer"
import { Socket } from "@effect/platform/Socket"
import * as RpcClient from "@effect/rpc/RpcClient"
import * as RpcSerialization from "@effect/rpc/RpcSerialization"
import * as Effect from "effect/Effect"
import * as ExecutionStrategy from "effect/ExecutionStrategy"
import * as Fiber from "effect/Fiber"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Scope from "effect/Scope"

// The sockets under the cluster's transport. Without `noDelay`, TCP holds a batch of events back for 40 ms.

/** MessagePack would change a tool's text that has half a surrogate pair. A message may have 32 MiB of images. */
const ndjson = RpcSerialization.makeNdjson({ maxBufferSize: "unbounded" })

/**
 * Gives the NDJSON parser whole lines only. It would otherwise spoil a character that lies across two chunks, and
 * search all of an unfinished line again for each chunk, which takes most of a minute for a large image.
 */
const serialization = Layer.succeed(RpcSerialization.RpcSerialization, {
  ...ndjson,
  unsafeMake: () => {
    const { encode, decode } = ndjson.unsafeMake()
    const unfinished: Array<Uint8Array> = []
    return {
      encode,
      decode: (given) => {
        const chunk = Buffer.from(given)
        const end = chunk.lastIndexOf("\n") + 1
        const lines = end > 0 ? decode(Buffer.concat([...unfinished.splice(0), chunk.subarray(0, end)])) : []
        unfinished.push(chunk.subarray(end))
        return lines
      },
    }
  },
})

const makeConnect = Effect.gen(function* () {
  const [format, layerScope] = [yield* RpcSerialization.RpcSerialization, yield* Effect.scope]
  return Effect.fnUntraced(function* ({ host, port }: RunnerAddress) {
    // The layer closes each connection too. The cluster can lose track of one, which would keep the process alive.
    const scope = yield* Effect.acquireRelease(Scope.fork(layerScope, ExecutionStrategy.sequential), Scope.close)
    const protocol = yield* RpcClient.makeProtocolSocket().pipe(
      Effect.provideServiceEffect(
        Socket,
        Effect.orDie(NodeSocket.makeNet({ host, port, noDelay: true, openTimeout: 1000 })),
      ),
      Effect.provideService(RpcSerialization.RpcSerialization, format),
      Scope.extend(scope),
    )
    const endWithScope = Effect.withFiberRuntime<void>((reader) =>
      Scope.addFinalizer(scope, Fiber.interruptFork(reader)),
    )
    const run: typeof protocol.run = (write) => Effect.zipRight(endWithScope, protocol.run(write))
    return { ...protocol, run }
  })
})

export const connections = Layer.provideMerge(Layer.scoped(RpcClientProtocol, makeConnect), serialization)

export const listener = (address: RunnerAddress) =>
  Layer.unwrapEffect(
    Effect.map(ShardingConfig, ({ runnerListenAddress }) => {
      const { host, port } = Option.getOrElse(runnerListenAddress, () => address)
      return NodeSocketServer.layer({ host, port, noDelay: true })
    }),
  )

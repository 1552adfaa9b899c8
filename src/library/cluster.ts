export { CurrentTurn } from "./cluster/Agent.ts"
export { client } from "./cluster/client.ts"
export { layerClient, layerRunner, layerSingle } from "./cluster/node.ts"
export { ClusterError, ClusterUnavailable, TurnStopped } from "./cluster/protocol.ts"
export { agent } from "./cluster/runner.ts"

export type { Account, AgentOptions } from "./cluster/Agent.ts"
export type { Client, ClientOptions, PromptInput, ResumeInput, SteerInput, StopInput } from "./cluster/client.ts"
export type { Node, NodeOptions, RunnerOptions } from "./cluster/node.ts"

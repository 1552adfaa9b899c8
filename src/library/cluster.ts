export { CurrentTurn } from "./cluster/Agent.ts"
export { client } from "./cluster/client.ts"
export { layerClient, layerRunner, layerSingle } from "./cluster/node.ts"
export { agent } from "./cluster/runner.ts"
export { ClusterError, ClusterUnavailable, TurnStopped } from "./errors.ts"

export type { Access, Account, AgentOptions } from "./cluster/Agent.ts"
export type {
  Client,
  ClientOptions,
  FollowInput,
  PromptInput,
  ResumeInput,
  SteerInput,
  StopInput,
} from "./cluster/client.ts"
export type { EntryInput, StoredConversations } from "./cluster/stored.ts"
export type { Node, NodeOptions, RunnerOptions, SocketOptions } from "./cluster/node.ts"

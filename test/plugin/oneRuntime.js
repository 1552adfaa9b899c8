import { afterAll } from "vitest"

/**
 * Gives a change to the SDK's exports, after which all clients with the same options use one real runtime.
 * That runs until the suite is over, since a start costs far more than a turn.
 */
export const useOneRuntime = () => {
  const running = new Map()
  afterAll(() => Promise.all(running.values().map(({ client }) => client.stop())))

  return (sdk) => ({
    ...sdk,
    CopilotClient: function (options) {
      const key = JSON.stringify(options)
      if (!running.has(key)) {
        const client = new sdk.CopilotClient(options)
        running.set(key, { client, started: client.start() })
      }
      const { client, started } = running.get(key)
      // The plugin also closes the process's output, if it finds a process.
      const own = { start: () => started, stop: async () => [], forceStop: async () => {}, cliProcess: undefined }
      const real = (name) => (typeof client[name] === "function" ? client[name].bind(client) : client[name])
      return new Proxy(own, { get: (_, name) => (name in own ? own[name] : real(name)) })
    },
  })
}

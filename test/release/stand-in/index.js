// Stands in for another plugin that has the id `copilot`.
export default {
  id: "copilot",
  name: "Stand-in",
  register: (api) =>
    api.registerAgentHarness({
      id: "copilot",
      label: "Stand-in",
      authBootstrap: "harness",
      supports: () => ({ supported: true }),
      runAttempt: async () => ({ assistantTexts: ["The stand-in answered."] }),
    }),
}

import { defineConfig } from "vitest/config"

const project = (name, groupOrder, test) => ({
  // The example test imports the package by name, and must not need a build.
  resolve: {
    alias: [{ find: /^openclaw-copilot-effect(\/testing)?$/, replacement: `${import.meta.dirname}/src$1/index.ts` }],
  },
  test: { name, include: [`test/${name}/**/*.test.js`], sequence: { groupOrder }, ...test },
})

export default defineConfig({
  test: {
    reporters: ["default", "./test/support/tally.js"],
    maxWorkers: 2,
    projects: [
      // These three run while the host tests' gateway boots.
      project("unit", 0, { include: ["test/unit/**/*.test.js", "examples/*.test.ts"], testTimeout: 120_000 }),
      project("runtime", 0, { testTimeout: 300_000, hookTimeout: 120_000 }),
      project("plugin", 0, { setupFiles: "test/plugin/scratchState.js", testTimeout: 300_000 }),
      project("host", 1, {
        poolOptions: { forks: { singleFork: true } },
        globalSetup: "test/host/setup.js",
        testTimeout: 600_000,
        hookTimeout: 660_000,
      }),
      project("release", 2, { testTimeout: 600_000, hookTimeout: 600_000 }),
    ],
  },
})

import { defineConfig } from "vitest/config"

const project = (name, groupOrder, test) => ({
  // The example test imports the package by name, and must not need a build.
  resolve: {
    alias: [{ find: /^openclaw-copilot-effect(\/testing)?$/, replacement: `${import.meta.dirname}/src$1/index.ts` }],
  },
  test: { name, include: [`test/${name}/**/*.test.js`], sequence: { groupOrder }, ...test },
})

const oneAtATime = { pool: "forks", poolOptions: { forks: { singleFork: true } } }

export default defineConfig({
  test: {
    reporters: ["default", "./test/support/tally.js"],
    maxWorkers: 2,
    projects: [
      project("unit", 0, { include: ["test/unit/**/*.test.js", "examples/*.test.ts"], testTimeout: 120_000 }),
      project("runtime", 1, { testTimeout: 300_000, hookTimeout: 120_000 }),
      project("host", 2, {
        ...oneAtATime,
        globalSetup: "test/host/setup.js",
        testTimeout: 600_000,
        hookTimeout: 120_000,
      }),
      project("install", 3, { testTimeout: 600_000, hookTimeout: 600_000 }),
    ],
  },
})

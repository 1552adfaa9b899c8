import { defineConfig } from "vitest/config"

const project = (name, groupOrder, test) => ({
  test: { name, include: [`test/${name}/**/*.test.js`], sequence: { groupOrder }, ...test },
})

const oneAtATime = { pool: "forks", poolOptions: { forks: { singleFork: true } } }

export default defineConfig({
  test: {
    reporters: ["default", "./test/support/tally.js"],
    server: { deps: { external: [/\/openclaw\/dist\//] } },
    projects: [
      project("unit", 0, { include: ["test/unit/**/*.test.js", "examples/*.test.ts"], testTimeout: 30_000 }),
      project("runtime", 1, { testTimeout: 90_000, hookTimeout: 60_000 }),
      project("host", 2, { ...oneAtATime, globalSetup: "test/host/setup.js", testTimeout: 90_000, hookTimeout: 60_000 }),
      project("install", 3, { testTimeout: 400_000, hookTimeout: 400_000 }),
    ],
  },
})

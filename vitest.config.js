import { defineConfig } from "vitest/config"

const project = (name, test) => ({
  // The example test imports the package by name, and must not need a build.
  resolve: {
    alias: [{ find: /^openclaw-copilot-effect(\/testing)?$/, replacement: `${import.meta.dirname}/src$1/index.ts` }],
  },
  test: { name, include: [`test/${name}/**/*.test.js`], ...test },
})

// Vitest runs its two pools side by side. The projects are shared out so that both take about as long.
const inOneThread = { pool: "threads", poolOptions: { threads: { singleThread: true } } }
const inOneProcess = { pool: "forks", poolOptions: { forks: { singleFork: true } } }

/** OpenClaw gives a reload five seconds, which a second gateway on the same two cores can use up. */
const reloads = "test/release/tarball.test.js"

const patient = { testTimeout: 600_000, hookTimeout: 600_000 }

export default defineConfig({
  test: {
    reporters: ["default", "./test/support/tally.js"],
    maxWorkers: 2,
    projects: [
      project("checks", { ...inOneThread, testTimeout: 300_000 }),
      project("unit", {
        ...inOneProcess,
        include: ["test/unit/**/*.test.js", "examples/*.test.ts"],
        testTimeout: 120_000,
      }),
      project("runtime", {
        ...inOneProcess,
        setupFiles: "test/runtime/setup.js",
        // For the apps that tests start as processes of their own.
        env: { NODE_COMPILE_CACHE: `${import.meta.dirname}/.cache/compile` },
        testTimeout: 300_000,
        hookTimeout: 120_000,
      }),
      project("cluster", {
        ...inOneThread,
        globalSetup: "test/cluster/setup.js",
        testTimeout: 120_000,
        hookTimeout: 120_000,
      }),
      // Each of these files needs a process of its own, because OpenClaw's modules keep their state folder.
      project("plugin", { setupFiles: "test/plugin/scratchState.js", testTimeout: 300_000 }),
      project("host", {
        ...inOneThread,
        globalSetup: "test/host/setup.js",
        testTimeout: 600_000,
        hookTimeout: 660_000,
      }),
      project("release", { ...patient, exclude: [reloads] }),
      project("release-alone", { ...patient, include: [reloads], sequence: { groupOrder: 1 } }),
    ],
  },
})

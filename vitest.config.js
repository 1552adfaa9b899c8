import { defineConfig } from "vitest/config"
import { BaseSequencer } from "vitest/node"

const project = (name, test) => ({
  // The example test imports the package by name, and must not need a build.
  resolve: {
    alias: [{ find: /^openclaw-copilot-effect(\/testing)?$/, replacement: `${import.meta.dirname}/src$1/index.ts` }],
  },
  test: { name, include: [`test/${name}/**/*.test.js`], ...test },
})

/** The shared gateway's tests keep one worker busy for most of the run, so they must not start late. */
class GatewayFirst extends BaseSequencer {
  async sort(files) {
    const isLongest = ({ moduleId }) => moduleId.endsWith("test/host/gateway.test.js")
    return (await super.sort(files)).toSorted((a, b) => isLongest(b) - isLongest(a))
  }
}

/** OpenClaw gives a reload five seconds, which a second gateway on the same two cores can use up. */
const reloads = "test/release/tarball.test.js"

const patient = { testTimeout: 600_000, hookTimeout: 600_000 }

export default defineConfig({
  test: {
    reporters: ["default", "./test/support/tally.js"],
    // The tests often wait for another process, so two workers would leave two cores idle for a fifth of the time.
    maxWorkers: 3,
    sequence: { sequencer: GatewayFirst },
    projects: [
      project("checks", { testTimeout: 300_000 }),
      project("unit", {
        isolate: false,
        include: ["test/unit/**/*.test.js", "examples/*.test.ts"],
        testTimeout: 120_000,
      }),
      project("runtime", {
        isolate: false,
        setupFiles: "test/runtime/setup.js",
        // For the apps that tests start as processes of their own.
        env: { NODE_COMPILE_CACHE: `${import.meta.dirname}/.cache/compile` },
        testTimeout: 300_000,
        hookTimeout: 120_000,
      }),
      project("cluster", {
        isolate: false,
        globalSetup: "test/cluster/setup.js",
        testTimeout: 120_000,
        hookTimeout: 120_000,
      }),
      // Each of these files needs a process of its own, because OpenClaw's modules keep their state folder.
      project("plugin", { setupFiles: "test/plugin/scratchState.js", testTimeout: 300_000 }),
      project("host", { globalSetup: "test/host/setup.js", testTimeout: 600_000, hookTimeout: 660_000 }),
      project("release", { ...patient, exclude: [reloads], maxWorkers: 2, sequence: { groupOrder: 1 } }),
      project("release-alone", { ...patient, include: [reloads], sequence: { groupOrder: 2 } }),
    ],
  },
})

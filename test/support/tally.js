/** Ends a run with one line that a machine can read. A file that fails outside its tests counts as a failure. */
export default class Tally {
  onTestRunEnd(modules, unhandledErrors) {
    const count = (state) => modules.reduce((sum, module) => sum + [...module.children.allTests(state)].length, 0)
    const broken = modules.filter(
      (module) => module.state() === "failed" && [...module.children.allTests("failed")].length === 0,
    )
    const line = `${count("passed")} passed, ${count("failed") + broken.length + unhandledErrors.length} failed, ${count("skipped")} skipped`
    process.once("exit", () => console.log(line))
  }
}

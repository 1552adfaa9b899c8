export * as CopilotLanguageModel from "./ai/CopilotLanguageModel.ts"
export { fromToolkit } from "./ai/toolkit.ts"

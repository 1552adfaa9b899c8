// OpenClaw builds nothing on install. A git install has no dist/, so it finds this file and runs the source.
export { default } from "./entry.ts"

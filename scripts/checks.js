/** The static checks, as commands. They need the build and OpenClaw's types. */
export const checks = [
  ["oxfmt", "--check"],
  ["oxlint", "--type-aware", "--deny-warnings"],
  ["tsc"],
  ["knip"],
  ["publint", "--strict", "--pack", "false"],
]

// Apart from Endpoint.ts because plugin registration needs this list, and must not load Effect.
export const endpointApis = [
  "openai-responses",
  "openai-completions",
  "ollama",
  "azure-openai-responses",
  "anthropic-messages",
] as const

export type EndpointApi = (typeof endpointApis)[number]

export const asEndpointApi = (api: string | undefined): EndpointApi | undefined =>
  endpointApis.find((known) => known === api)

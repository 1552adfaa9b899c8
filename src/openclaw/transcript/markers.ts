/** The model is told that text between these comes from OpenClaw. The host also strips such text from replies. */
export const contextMarkers = {
  begin: "<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>",
  end: "<<<END_OPENCLAW_INTERNAL_CONTEXT>>>",
} as const

/** Spoils any marker that a person has typed, so that their words cannot pass for OpenClaw's. */
export const withoutMarkers = (text: string): string =>
  text.replace(/<<<(BEGIN|END)_OPENCLAW_INTERNAL_CONTEXT>>>/g, "[[OPENCLAW_INTERNAL_CONTEXT_$1]]")

export const asRuntimeContext = (text: string): string =>
  text && [contextMarkers.begin, withoutMarkers(text), contextMarkers.end].join("\n")

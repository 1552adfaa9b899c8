export interface Question {
  readonly question: string
  readonly choices: ReadonlyArray<string>
  readonly allowFreeform: boolean
}

export interface Answer {
  readonly answer: string
  readonly wasFreeform: boolean
}

export const noAnswer: Answer = { answer: "", wasFreeform: true }

/** Reads what a person typed: a choice's label, its number from 1, or free text where that is allowed. */
export const readAnswer = ({ choices, allowFreeform }: Question, typed: string): Answer => {
  const text = typed.trim()
  const choice =
    choices.find((label) => label.trim().toLowerCase() === text.toLowerCase()) ??
    (/^\d+$/.test(text) ? choices[Number(text) - 1] : undefined)
  if (choice !== undefined) return { answer: choice, wasFreeform: false }
  return allowFreeform || choices.length === 0 ? { answer: text, wasFreeform: true } : noAnswer
}

/** The types that a module and its expressions are checked against. */

/** How the sandbox calls a module. */
interface RecallModule {
  fold: (view: View, event: Event) => View;
  answer?: (view: View, input: Input) => Output;
  migrate?: (old: Json) => View;
}

interface KeyedRecallModule {
  fold: (view: View, event: Event, key: string) => View;
  answer?: (view: View, input: Input, key: string) => Output;
  migrate?: (old: Json, key: string) => View;
}

/** The result type of each kind of expression. `array` is for an array of unknown items. */
interface ExpressionResults {
  key: string | null | undefined;
  keys: readonly (string | null | undefined)[] | null | undefined;
  rank: number | null | undefined;
  condition: boolean | null | undefined;
  metric:
    | number
    | readonly { labels: Record<string, string>; value: number | null | undefined }[]
    | null
    | undefined;
  array: any[];
}

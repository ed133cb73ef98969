/** What a module sees beside the library. `View`, `Input` and `Output` come from its schemas. */

type Json = null | boolean | number | string | Json[] | { [key: string]: Json };

interface Event {
  id: string;
  type: string;
  source: string;
  specversion?: string;
  subject?: string;
  time?: string;
  datacontenttype?: string;
  dataschema?: string;
  data?: Json;
  data_base64?: string;
  caller?: string;
  causationid?: string;
  correlationid?: string;
  calledby?: string;
  triggerkind?: string;
  triggerreference?: string;
  definitionversion?: number;
  depth?: number;
  calldepth?: number;
  deleted?: boolean;
  op?: string;
}

/** How the sandbox calls a module. */
interface RecallModule {
  fold: (view: View, event: Event) => View;
  answer?: (view: View, input: Input) => Output;
}

interface KeyedRecallModule {
  fold: (view: View, event: Event, key: string) => View;
  answer?: (view: View, input: Input, key: string) => Output;
}

/** What each kind of expression must give, and an array of which nothing more is known. */
interface ExpressionResults {
  key: string | null | undefined;
  keys: readonly (string | null | undefined)[] | null | undefined;
  rank: number | null | undefined;
  // deno-lint-ignore no-explicit-any
  array: any[];
}

type Json = null | boolean | number | string | Json[] | { [key: string]: Json };

interface EventAttributes {
  id: string;
  type: string;
  source: string;
  specversion?: string;
  subject?: string;
  time?: string;
  datacontenttype?: string;
  dataschema?: string;
  data_base64?: string;
  caller?: string;
  causationid?: string;
  correlationid?: string;
  calledby?: string;
  callchain?: string;
  triggerkind?: string;
  triggerreference?: string;
  definitionversion?: number;
  depth?: number;
  calldepth?: number;
  deleted?: boolean;
  op?: string;
}

/** It prints in `playfold try` and `playfold test`, and does nothing in a service. */
declare const console: Record<
  "log" | "info" | "warn" | "error" | "debug",
  (...values: unknown[]) => void
>;

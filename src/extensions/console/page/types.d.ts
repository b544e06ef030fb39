// What the router sends. docs/troubleshooting.md describes a decision.

type Health =
  | "ready"
  | "no metrics"
  | "degraded"
  | "connecting"
  | "asleep"
  | "failing"
  | "unreachable"
  | "draining"
  | "drained"
  | "leaving";

interface Minute {
  count: number;
  failed: number;
  refused: number;
  p50_s: number | null;
  p99_s: number | null;
}

interface Traffic {
  name: string;
  target: string | null;
  minute: Minute;
  mean_queue_s: number | null;
  troubles: string[];
}

interface Engine {
  url: string;
  id: string;
  minute: Minute;
  troubles: string[];
  name: string | null;
  health: Health;
  models: string[];
  load: number;
  report: {
    running: number | null;
    waiting: number | null;
    kv_usage: number | null;
    age_s: number;
  } | null;
  hit_rate: number | null;
  feeds: { kind: string; state: string; gaps: number }[];
}

interface Model {
  name: string;
  engines: number;
  held: number;
  tokenizer: { source: string; detail: string | null } | null;
}

interface OutsideModel {
  name: string;
  provider: string;
}

interface Sample {
  time: number;
  seconds: number;
  policy: string;
  ready: number;
  requests: number;
  in_flight: number;
  held: number;
  waiting: number | null;
  failed: number;
  refused: number;
  failed_attempts: number;
  first_tokens: number;
  first_token_s: number | null;
  cache_queries: number | null;
  cache_hits: number | null;
}

interface Candidate {
  engine: string;
  label: string | null;
  chosen: "answer" | "prefill" | null;
  cached: number | null;
  load: number;
  score: number | null;
  terms: (number | null)[];
  score_is_floor: boolean;
}

interface Decision {
  time: number;
  request_id: string | null;
  route: string | null;
  model: string;
  target: string | null;
  policy: string | null;
  rule: string | null;
  outcome: "sent" | "held" | "refused";
  status: number | null;
  reason: string | null;
  engine: string | null;
  engine_id: string | null;
  prefill_engine: string | null;
  rank: number | null;
  attempt: number;
  placed_after_s: number;
  prompt: { size: number; unit: string } | null;
  score: {
    meaning: string;
    best: "lowest" | "highest";
    terms: { name: string; meaning: string }[];
  } | null;
  remark: string | null;
  candidate_count: number;
  candidates: Candidate[];
}

interface Attempt {
  server: string;
  stage: "whole" | "prefill" | "decode";
  status: number | null;
  went_wrong: boolean;
  failure: string | null;
  started_s: number;
  first_output_s: number | null;
  ended_s: number;
}

interface EndedRequest {
  number: number;
  id: string | null;
  time: number;
  path: string;
  route: string | null;
  model: string | null;
  target: string | null;
  is_fallback: boolean;
  tenant: string | null;
  engine: string | null;
  engine_id: string | null;
  status: number;
  ending: "served" | "failed" | "refused" | "left";
  blame: "none" | "client" | "engine" | "router";
  cause: string | null;
  is_slow: boolean;
  queue_s: number;
  ttft_s: number | null;
  total_s: number;
  prompt_tokens: number;
  cached_tokens: number | null;
  output_tokens: number;
  tokens_are_estimates: boolean;
  attempt_count: number;
  attempts: Attempt[];
  decisions: Decision[];
}

interface Journal<Entry> {
  last: number;
  entries: Entry[];
}

interface State {
  instance: string;
  version: string;
  policy: string;
  rule: string;
  demo: boolean;
  engines: Engine[];
  models: (Model | OutsideModel)[];
  routes: Traffic[];
  tenants: Traffic[];
  samples: Journal<Sample>;
  decisions: Journal<Decision>;
}

interface Tally {
  policy: string;
  requests: number;
  failed: number;
  prompt_tokens: number;
  cached_tokens: number;
  first_token_s: number;
}

interface Demo {
  policies: string[];
  engines: { url: string; alive: boolean; sickness: "none" | "errors" | "slow" }[];
  routed: Tally;
  twin: Tally;
}

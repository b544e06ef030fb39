// What the router sends. docs/console.md describes a decision.

type Health =
  "ready" | "no metrics" | "degraded" | "connecting" | "asleep" | "failing" | "unreachable";

interface Engine {
  url: string;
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
  score_is_floor: boolean;
}

interface Decision {
  time: number;
  request_id: string | null;
  route: string | null;
  model: string;
  policy: string | null;
  rule: string | null;
  outcome: "sent" | "held" | "refused";
  status: number | null;
  reason: string | null;
  engine: string | null;
  prefill_engine: string | null;
  rank: number | null;
  attempt: number;
  placed_after_s: number;
  prompt: { size: number; unit: string } | null;
  score: { meaning: string; best: "lowest" | "highest" } | null;
  remark: string | null;
  candidate_count: number;
  candidates: Candidate[];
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
  engines: { url: string; alive: boolean }[];
  routed: Tally;
  twin: Tally;
}

#include "cache_index/index.h"

#include <algorithm>

#include "cache_index/index_state.h"

namespace warmroute {
namespace {

// An engine may serve one set of weights under several names, and caches them as one.
std::string_view scope_of(const EngineSpec& spec, const ServedModel& model) {
  std::string_view scope = model.name;
  if (!model.parent.empty() || model.root.empty()) return scope;
  for (const ServedModel& other : spec.models) {
    if (other.parent.empty() && other.root == model.root && other.name < scope) scope = other.name;
  }
  return scope;
}

StringMap<std::string> scopes_in(const Snapshot& snapshot) {
  StringMap<std::string> scopes;
  for (const Member& member : snapshot.members) {
    for (const ServedModel& model : member.spec->models) {
      std::string_view scope = scope_of(*member.spec, model);
      if (scope != model.name) scopes.emplace(model.name, scope);
    }
  }
  return scopes;
}

void forget_departed(KvIndex::State& state, const Snapshot& snapshot) {
  std::vector<bool> stays(state.engines.size());
  for (const Member& member : snapshot.members) {
    if (state.find(*member.engine) != nullptr) stays[member.engine->slot] = true;
  }
  for (EngineSlot slot = 0; slot < stays.size(); ++slot) {
    if (stays[slot] || !state.engines[slot]) continue;
    // From here on no request finds it, and so none adds an estimate.
    std::unique_ptr<EngineState> departed;
    {
      auto lock = state.writing();
      departed = std::move(state.engines[slot]);
      state.chunks.forget(slot);
    }
    state.drop_caches(*departed, std::nullopt);
  }
}

EngineState& find_or_add(KvIndex::State& state, const std::shared_ptr<Engine>& engine) {
  if (EngineState* known = state.find(*engine)) return *known;
  if (engine->slot >= state.engines.size()) state.engines.resize(engine->slot + 1);
  EngineState& added = *(state.engines[engine->slot] = std::make_unique<EngineState>());
  added.engine = engine;
  added.block_tokens = state.settings.default_block_tokens;
  added.capacity_tokens = state.settings.default_capacity_tokens;
  return added;
}

BlocksHeld held_by(const KvIndex::State& state, const EngineState& engine) {
  BlocksHeld held{.lmcache_chunks = state.chunks.size_of(engine.engine->slot)};
  for (const RankCache* cache : engine.caches) {
    held.gpu += cache->view.counts().gpu;
    held.offloaded += cache->view.counts().offloaded;
    held.estimated += cache->view.counts().estimated;
  }
  return held;
}

struct EngineFigures {
  std::shared_ptr<Engine> engine;
  BlocksHeld held;
  uint64_t predicted_tokens;
  uint64_t reported_tokens;
  uint64_t unplaced_blocks;
};

std::vector<EngineFigures> figures_of(const KvIndex::State& state) {
  std::vector<EngineFigures> figures;
  auto lock = state.reading();
  for (const auto& engine : state.engines) {
    // Under a policy that does not use the index, it has nothing to show.
    if (!engine || (engine->caches.empty() && !engine->is_fed())) continue;
    figures.push_back({engine->engine, held_by(state, *engine), engine->predicted_tokens.value(),
                       engine->reported_tokens.value(), engine->unplaced_blocks.value()});
  }
  return figures;
}

}  // namespace

std::string_view base_model_of(const EngineSpec& spec) {
  auto base = std::ranges::find_if(spec.models, [](const auto& m) { return m.parent.empty(); });
  if (base != spec.models.end()) return scope_of(spec, *base);
  return spec.models.empty() ? std::string_view() : spec.models.front().parent;
}

KvIndex::KvIndex(KvIndexSettings settings) : state_(std::make_unique<State>(std::move(settings))) {}
KvIndex::~KvIndex() = default;

const KvIndexSettings& KvIndex::settings() const { return state_->settings; }

void KvIndex::follow(const SharedSnapshot& snapshot) {
  StringMap<std::string> scopes = scopes_in(*snapshot);
  std::lock_guard feed_lock(state_->feed_mutex);
  forget_departed(*state_, *snapshot);
  std::vector<EngineState*> emptied;
  std::vector<EngineState*> asleep;
  auto lock = state_->writing();
  state_->scopes.swap(scopes);
  state_->engine_count = std::max<size_t>(snapshot->members.size(), 1);
  for (const Member& member : snapshot->members) {
    EngineState& engine = find_or_add(*state_, member.engine);
    std::string_view base = state_->scope_of(base_model_of(*member.spec));
    if (base != engine.base_model && !engine.caches.empty()) emptied.push_back(&engine);
    // Sleep empties the GPU's cache, but the event that says so comes only with the next request.
    if (member.asleep && !engine.caches.empty()) asleep.push_back(&engine);
    engine.base_model = base;
    if (member.ejected) erase_all_estimates(engine);
  }
  lock.unlock();
  for (EngineState* engine : emptied) state_->drop_caches(*engine, std::nullopt);
  for (EngineState* engine : asleep) state_->drop_gpu_blocks(*engine, std::nullopt);
}

MemoryUse KvIndex::memory() const {
  auto lock = state_->reading();
  return {"kv_index", state_->charged_blocks() * kIndexBytesPerBlock,
          settings().max_blocks * kIndexBytesPerBlock};
}

bool KvIndex::is_fed(const Engine& engine) const {
  auto lock = state_->reading();
  const EngineState* found = state_->find(engine);
  return found != nullptr && found->is_fed();
}

BlocksHeld KvIndex::blocks_held(const Engine& engine) const {
  auto lock = state_->reading();
  const EngineState* found = state_->find(engine);
  return found == nullptr ? BlocksHeld{} : held_by(*state_, *found);
}

void KvIndex::write_metrics(MetricsWriter& out) const {
  std::vector<EngineFigures> figures = figures_of(*state_);
  out.gauge("warmroute_kv_blocks", "Blocks that an engine holds, by how the router knows of them.");
  for (const EngineFigures& row : figures) {
    const std::pair<std::string_view, size_t> sources[] = {{"gpu", row.held.gpu},
                                                           {"offloaded", row.held.offloaded},
                                                           {"lmcache", row.held.lmcache_chunks},
                                                           {"estimate", row.held.estimated}};
    for (auto [source, count] : sources) {
      out.sample({{"server", row.engine->url}, {"source", source}}, static_cast<double>(count));
    }
  }
  auto counter = [&](std::string_view name, uint64_t EngineFigures::* value,
                     std::string_view help) {
    out.counter(name, help);
    for (const EngineFigures& row : figures) {
      out.sample({{"server", row.engine->url}}, static_cast<double>(row.*value));
    }
  };
  counter("warmroute_kv_predicted_cached_tokens_total", &EngineFigures::predicted_tokens,
          "Cached tokens that the router predicted, for replies that reported theirs.");
  counter("warmroute_kv_reported_cached_tokens_total", &EngineFigures::reported_tokens,
          "Cached tokens that those replies reported.");
  counter("warmroute_kv_unplaced_blocks_total", &EngineFigures::unplaced_blocks,
          "Announced blocks that were skipped because what precedes them is unknown.");
  out.counter("warmroute_kv_refused_blocks_total", "Blocks left out because the index was full.")
      .sample({}, state_->refused_blocks);
}

}  // namespace warmroute

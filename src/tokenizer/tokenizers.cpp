#include "tokenizer/tokenizers.h"

#include <algorithm>
#include <map>

#include "lib/async/task_group.h"
#include "lib/base/resources.h"
#include "tokenizer/model_tokenizer.h"
#include "tokenizer/tokenizer_metrics.h"

namespace warmroute {
namespace {

// Long bodies have workers of their own, so that short ones never queue behind them.
constexpr size_t kLongBodyBytes = 128 << 10;
constexpr size_t kMaxQueuedPrompts = 4096;
constexpr size_t kMaxOpenChecks = 32;
constexpr Duration kCheckTimeout = std::chrono::seconds(10);

constexpr size_t kMostWorkers = 8;
constexpr size_t kCacheShrinkFactor = 8;

}  // namespace

class Tokenizers::State {
 public:
  using Models = std::map<std::string, std::shared_ptr<ModelTokenizer>, std::less<>>;

  State(TokenizerSettings settings, std::string engine_key, http::Client& client)
      : settings_(std::move(settings)),
        engine_key_(std::move(engine_key)),
        client_(client),
        cache_(settings_.cache_bytes),
        loader_(cache_, settings_, /*skips_encoders=*/true) {}

  void set_enabled(bool enabled) {
    enabled_ = enabled;
    update_models();
  }

  void follow(const SharedSnapshot& snapshot) {
    snapshot_ = snapshot;
    update_models();
  }

  Task<> run(Cancellation& stop) {
    TaskGroup tasks;
    do {
      for (auto& [slot, model] : std::exchange(unstarted_, {})) tasks.spawn(load(slot, model));
      for (Check& check : take_checks())
        tasks.spawn(run_check(std::move(check), tasks.cancellation()));
      co_await doorbell_.receive(kNever, &stop);
    } while (!stop.cancelled());
    set_enabled(false);
    co_await tasks.stop();
  }

  Task<PromptTokens> encode(Request request, const FleetModel& served, http::Client& client,
                            Cancellation& cancellation, bool may_check) {
    if (request.json() == nullptr || !Prompt::may_be_in(request.route().api))
      co_return PromptTokens();
    std::shared_ptr<ModelTokenizer> model = find(served.model.name);
    if (!model) co_return PromptTokens();
    TokenizeCall call{
        served.candidates, client, workers_for(request), working_, Clock::now() + settings_.wait,
        cancellation};
    ModelTokenizer::Answer answer = co_await model->encode(request, call, may_check);
    if (answer.check) queue_check({model, request, *answer.check, call.candidates});
    co_return answer.tokens;
  }

  std::vector<std::shared_ptr<const ModelTokenizer>> models() const {
    std::lock_guard lock(mutex_);
    std::vector<std::shared_ptr<const ModelTokenizer>> all;
    for (const auto& [name, model] : models_) all.push_back(model);
    return all;
  }

  const TurnCache& cache() const { return cache_; }

  void set_tight(bool is_tight) {
    working_.set_tight(is_tight);
    loader_.budget().set_tight(is_tight);
  }

  void shrink_cache(bool is_shrunk) {
    cache_.resize(settings_.cache_bytes / (is_shrunk ? kCacheShrinkFactor : 1));
  }

  std::vector<MemoryUse> memory() const {
    return {{"tokenizers", loader_.budget().used(), loader_.budget().limit()},
            {"tokenizing", working_.used(), working_.limit()},
            {"turn_cache", cache_.bytes(), settings_.cache_bytes}};
  }

 private:
  struct Check {
    std::shared_ptr<ModelTokenizer> model;
    Request request;
    ModelTokenizer::Known known;
    SharedCandidates candidates;
  };
  using Slots = std::map<TokenizerRecipe, std::shared_ptr<TokenizerSlot>>;

  std::shared_ptr<ModelTokenizer> find(std::string_view name) const {
    std::lock_guard lock(mutex_);
    auto found = models_.find(name);
    return found == models_.end() ? nullptr : found->second;
  }

  WorkerPool& workers_for(const Request& request) {
    return request.body().size() < kLongBodyBytes ? short_workers_ : long_workers_;
  }

  void update_models() {
    Models next = enabled_ && snapshot_ ? wanted_models() : Models();
    Slots used;
    for (const auto& [name, model] : next) used.emplace(model->slot()->recipe(), model->slot());
    {
      std::lock_guard lock(mutex_);
      models_.swap(next);
    }
    next.clear();
    for (auto& [recipe, slot] : std::exchange(slots_, used)) {
      if (used.contains(recipe)) continue;
      slot->retire();
      loader_.discard(std::move(slot));
    }
  }

  Models wanted_models() {
    Models wanted;
    Models idle;
    size_t slots_before = slots_.size();
    for (const auto& [name, served] : snapshot_->models) {
      std::shared_ptr<ModelTokenizer> model = find(name);
      if (served.candidates->empty()) {
        if (model && !served.is_gone_adapter()) idle.emplace(name, model);
        continue;
      }
      TokenizerRecipe recipe = recipe_for(served.model, *snapshot_, settings_);
      if (!model || model->slot()->recipe() != recipe) {
        model = std::make_shared<ModelTokenizer>(name, slot_for(recipe, name), engine_key_,
                                                 settings_.check_every);
      }
      wanted.emplace(name, model);
    }
    // A model keeps its tokenizer while its engines restart, unless another needs the room.
    if (slots_.size() == slots_before || slots_.size() <= settings_.max_loaded) wanted.merge(idle);
    return wanted;
  }

  std::shared_ptr<TokenizerSlot> slot_for(const TokenizerRecipe& recipe, const std::string& model) {
    std::shared_ptr<TokenizerSlot>& slot = slots_[recipe];
    if (!slot) {
      slot = std::make_shared<TokenizerSlot>(recipe);
      unstarted_.emplace_back(slot, model);
      doorbell_.sender().send(true);
    }
    return slot;
  }

  // Holds the slot while it loads.
  Task<> load(std::shared_ptr<TokenizerSlot> slot, std::string model) {
    co_await slot->keep_loading(loader_, std::move(model));
  }

  void queue_check(Check check) {
    std::lock_guard lock(mutex_);
    // A check holds its prompt until an engine answers, which a hung one never does.
    const size_t bytes = check.request.body().size();
    if (open_checks_ >= kMaxOpenChecks ||
        checked_bytes_ + bytes > working_.limit() / kMaxOpenChecks)
      return;
    ++open_checks_;
    checked_bytes_ += bytes;
    checks_.push_back(std::move(check));
    doorbell_.sender().send(true);
  }

  std::vector<Check> take_checks() {
    std::lock_guard lock(mutex_);
    return std::exchange(checks_, {});
  }

  Task<> run_check(Check check, Cancellation& stop) {
    TokenizeCall call{check.candidates,
                      client_,
                      workers_for(check.request),
                      working_,
                      Clock::now() + kCheckTimeout,
                      stop};
    co_await check.model->check(check.request, check.known, call);
    std::lock_guard lock(mutex_);
    --open_checks_;
    checked_bytes_ -= check.request.body().size();
  }

  const TokenizerSettings settings_;
  const std::string engine_key_;
  http::Client& client_;
  TurnCache cache_;
  TokenizerLoader loader_;
  MemoryBudget working_{settings_.max_working_bytes};
  const size_t worker_count_ = std::min(usable_cores(), kMostWorkers);
  WorkerPool short_workers_{"tokenize", worker_count_, kMaxQueuedPrompts};
  WorkerPool long_workers_{"tokenize-long", worker_count_, kMaxQueuedPrompts};
  Mailbox<bool> doorbell_;

  // For the control loop only.
  bool enabled_ = false;
  SharedSnapshot snapshot_;
  Slots slots_;
  std::vector<std::pair<std::shared_ptr<TokenizerSlot>, std::string>> unstarted_;

  mutable std::mutex mutex_;
  Models models_;
  std::vector<Check> checks_;
  size_t open_checks_ = 0;
  size_t checked_bytes_ = 0;
};

Tokenizers::Tokenizers(TokenizerSettings settings, std::string engine_key,
                       http::Client& control_client)
    : state_(std::make_unique<State>(std::move(settings), std::move(engine_key), control_client)) {}

Tokenizers::~Tokenizers() = default;

void Tokenizers::set_enabled(bool enabled) { state_->set_enabled(enabled); }

void Tokenizers::follow(const SharedSnapshot& snapshot) { state_->follow(snapshot); }

Task<> Tokenizers::run(Cancellation& stop) { return state_->run(stop); }

Task<PromptTokens> Tokenizers::encode(const Request& request, const FleetModel& served,
                                      http::Client& client, Cancellation& cancellation,
                                      bool may_check) {
  return state_->encode(request, served, client, cancellation, may_check);
}

void Tokenizers::set_tight(bool is_tight) { state_->set_tight(is_tight); }

void Tokenizers::shrink_cache(bool is_shrunk) { state_->shrink_cache(is_shrunk); }

std::vector<MemoryUse> Tokenizers::memory() const { return state_->memory(); }

std::vector<TokenizerStatus> Tokenizers::status() const {
  std::vector<TokenizerStatus> all;
  for (const auto& model : state_->models()) all.push_back(model->status());
  return all;
}

void Tokenizers::write_metrics(MetricsWriter& out) const {
  write_tokenizer_metrics(state_->models(), state_->cache().bytes(), out);
}

}  // namespace warmroute

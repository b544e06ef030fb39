#include "extensions/access/client_keys.h"

#include "extensions/access/background_responses.h"
#include "extensions/access/rate_headers.h"
#include "extensions/access/usage_file.h"
#include "extensions/access/watched_files.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/telemetry/log.h"
#include "proxy/recording.h"

namespace warmroute {
namespace {

constexpr size_t kMaxShownModelBytes = 256;
constexpr Duration kUsageSyncInterval = std::chrono::milliseconds(500);

// OpenAI's clients send the first form, Anthropic's the second and Azure's the third.
std::string_view presented_key(const http::RequestHead& head) {
  constexpr std::string_view kScheme = "Bearer ";
  std::string_view authorization = head.find("authorization").value_or("");
  if (starts_with_ignoring_case(authorization, kScheme))
    return trim(authorization.substr(kScheme.size()));
  return head.find("x-api-key").value_or(head.find("api-key").value_or(""));
}

ApiError rate_limit_error(const KeyRates::Refusal& refusal) {
  ApiError error = openai_error(429, "rate_limit_error",
                                "This key has reached its " + std::string(refusal.limit) + ".");
  error.retry_after_s = std::chrono::ceil<std::chrono::seconds>(refusal.retry_after).count();
  return error;
}

// A request that a key's limits have admitted. Destroying it settles it, however it has ended.
class Admitted {
 public:
  Admitted(KeyRates& rates, std::shared_ptr<const ClientKey> key, double estimate)
      : rates_(rates), key_(std::move(key)), estimate_(estimate) {}
  Admitted(Admitted&&) = default;
  ~Admitted() {
    if (key_) rates_.settle(*key_, estimate_, static_cast<double>(tokens), Clock::now());
  }

  uint64_t tokens = 0;

 private:
  KeyRates& rates_;
  std::shared_ptr<const ClientKey> key_;
  const double estimate_;
};

class ClientKeys : public Extension, public Filter {
 public:
  ClientKeys(const AccessSettings& settings, const ExtensionHost& host,
             const std::string& engine_key, SharedKeyRing keys, std::shared_ptr<KeyRates> rates)
      : ring_(std::move(keys)),
        rates_(std::move(rates)),
        usage_file_(settings, rates_->budgets()),
        background_(host.control_client, engine_key),
        file_({settings.keys_path},
              [this, path = settings.keys_path](const std::vector<std::string>& texts) {
                return KeyRing::parse(texts[0], path).map([this](KeyRing ring) {
                  rates_->keep_only(ring.names());
                  rates_->has_budgets = ring.has_daily_budgets();
                  ring_->set(std::make_shared<KeyRing>(std::move(ring)));
                });
              }) {}

  Result<> load() { return file_.load(); }
  // Blocks.
  Result<> sync_usage() { return rates_->has_budgets ? usage_file_.sync() : Result<>(); }
  void note_usage_sync(const Result<>& synced) {
    // The cause stays in the log, because /health needs no key.
    const bool has_changed = synced
                                 ? usage_warning_.clear()
                                 : usage_warning_.set("daily budgets will not survive a restart");
    if (has_changed && !synced) log::warning("The router {}. Set --key-usage-file", synced.error());
  }

  Task<> run(Cancellation& stop) override {
    TaskGroup watching;
    watching.spawn(file_.run(stop));
    for (bool is_last = false; !is_last;) {
      is_last = !co_await sleep_for(kUsageSyncInterval, &stop);
      if (is_last) co_await background_.stop();
      if (!rates_->has_budgets) continue;
      if (const auto synced = co_await disk_.run([this] { return sync_usage(); }))
        note_usage_sync(*synced);
    }
    co_await watching.join();
  }
  std::optional<std::string> warning() const override {
    const std::optional<std::string> of_keys = file_.warning();
    return of_keys ? of_keys : usage_warning_.get();
  }

  void attach(Routes& routes, Proxy& proxy) override {
    proxy_ = &proxy;
    routes.add_guard([this](Incoming& incoming, Audience audience) {
      std::optional<http::Response> refusal = identify(incoming, audience);
      if (refusal && audience == Audience::clients) proxy_->record_refusal(incoming, *refusal);
      return refusal;
    });
    proxy.add_filter(*this);
  }

  Task<Outcome> handle(const Call& call, Request request, http::ReplyWriter& out,
                       const Rest& rest) override {
    if (!call.key) co_return co_await rest(call, std::move(request), out);
    const ClientKey& key = *call.key;
    if (!key.may_use(request.model(), *call.loop.routing())) {
      co_return co_await refuse(
          call, out,
          openai_error(403, "permission_error",
                       "This key may not use the model '" +
                           request.model().substr(0, kMaxShownModelBytes) + "'."));
    }
    // The guess may be far too high, and must not shut the key out for more than a minute.
    const double guess = call.recording->prompt_guess();
    const double estimate =
        key.tokens_per_minute > 0 ? std::min(guess, key.tokens_per_minute) : guess;
    const KeyRates::Admission admission = rates_->admit(key, estimate, Clock::now());
    if (call.reply_headers != nullptr) add_rate_headers(*call.reply_headers, admission);
    if (admission.refusal) co_return co_await refuse_for_limit(call, out, *admission.refusal);

    Admitted admitted(*rates_, call.key, estimate);
    const JsonValue background =
        request.route().api == Api::responses ? request.field("background") : JsonValue();
    const bool runs_on = !background.is_missing_or_null() && background.boolean() != false;
    Outcome outcome = co_await rest(call, std::move(request), out);
    admitted.tokens = call.recording->tokens(outcome).total();
    if (runs_on && outcome.engine && !call.recording->response_id().empty() &&
        outcome.usage.output_tokens.value_or(0) == 0) {
      charge_when_ended(call, outcome, std::move(admitted));
    }
    co_return outcome;
  }

  void write_metrics(MetricsWriter& out) const override {
    out.counter("warmroute_unauthorized_requests_total", "Requests with no valid key.")
        .sample({}, unauthorized_);
    rates_->write_metrics(out);
  }

 private:
  static Task<Outcome> refuse_for_limit(const Call& call, http::ReplyWriter& out,
                                        KeyRates::Refusal refusal) {
    // OpenAI's and Anthropic's clients would otherwise try again within seconds.
    if (call.reply_headers != nullptr && refusal.retry_after > std::chrono::minutes(1)) {
      call.reply_headers->add("x-should-retry", "false");
    }
    Outcome outcome = co_await refuse(call, out, rate_limit_error(refusal));
    outcome.culprit = Culprit::client;
    call.recording->set_cause("the key's " + std::string(refusal.limit));
    co_return outcome;
  }

  // Until then the response counts as an open request of its key.
  void charge_when_ended(const Call& call, const Outcome& outcome, Admitted admitted) {
    const std::string model = outcome.target != nullptr ? outcome.target->model : call.model;
    background_.follow(*outcome.engine, call.recording->response_id(),
                       [this, model, key = call.key, so_far = call.recording->tokens(outcome),
                        guess = call.recording->output_guess(),
                        open = std::make_shared<Admitted>(std::move(admitted))](const Usage& usage,
                                                                                Duration ran_for) {
                         const uint64_t prompt =
                             std::max<uint64_t>(usage.prompt_tokens.value_or(0), so_far.prompt);
                         const uint64_t output = std::max(
                             usage.output_tokens ? *usage.output_tokens : guess.after(ran_for),
                             so_far.output);
                         open->tokens = usage.prompt_tokens.value_or(prompt) + output;
                         proxy_->usage().count_tokens(
                             key->name, model,
                             {.prompt = prompt - so_far.prompt, .output = output - so_far.output});
                       });
  }

  std::optional<http::Response> identify(Incoming& incoming, Audience audience) {
    if (audience == Audience::anyone) return std::nullopt;
    incoming.key = ring_->get()->find(presented_key(incoming.exchange.head()));
    if (!incoming.key) {
      unauthorized_.add();
      http::Response response{401,
                              openai_error(401, "authentication_error",
                                           "A valid key is needed, as 'Authorization: Bearer KEY'.")
                                  .body};
      response.headers.add("WWW-Authenticate", "Bearer");
      return response;
    }
    if (audience == Audience::admins && !incoming.key->admin) {
      return http::Response{
          403, openai_error(403, "permission_error", "This route needs an admin key.").body};
    }
    return std::nullopt;
  }

  SharedKeyRing ring_;
  std::shared_ptr<KeyRates> rates_;
  Counter unauthorized_;
  Proxy* proxy_ = nullptr;
  UsageFile usage_file_;
  HealthWarning usage_warning_;
  BackgroundResponses background_;
  // These are last, since their threads use the others.
  WorkerPool disk_{"key-usage", 1, 1};
  WatchedFiles file_;
};

}  // namespace

Result<std::unique_ptr<Extension>> open_client_keys(const AccessSettings& settings,
                                                    const ExtensionHost& host,
                                                    const std::string& engine_key,
                                                    SharedKeyRing ring,
                                                    std::shared_ptr<KeyRates> rates) {
  auto keys =
      std::make_unique<ClientKeys>(settings, host, engine_key, std::move(ring), std::move(rates));
  if (auto loaded = keys->load(); !loaded) return fail("--client-keys-file: " + loaded.error());
  // The usual place may well be read-only in a container, and the budgets hold without it.
  const Result<> synced = keys->sync_usage();
  if (!synced && !settings.usage_path.empty()) return fail("--key-usage-file: " + synced.error());
  keys->note_usage_sync(synced);
  return keys;
}

Result<> check_client_keys(const std::string& path) {
  const auto ring =
      read_file(path).and_then([&](const std::string& text) { return KeyRing::parse(text, path); });
  if (!ring) return fail("--client-keys-file: " + ring.error());
  return {};
}

}  // namespace warmroute

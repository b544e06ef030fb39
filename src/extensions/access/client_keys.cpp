#include "extensions/access/client_keys.h"

#include "extensions/access/watched_files.h"
#include "lib/base/text.h"

namespace warmroute {
namespace {

constexpr size_t kMaxShownModelBytes = 256;

// OpenAI's clients send the first form, Anthropic's the second and Azure's the third.
std::string_view presented_key(const http::RequestHead& head) {
  constexpr std::string_view kScheme = "Bearer ";
  std::string_view authorization = head.find("authorization").value_or("");
  if (starts_with_ignoring_case(authorization, kScheme))
    return trim(authorization.substr(kScheme.size()));
  return head.find("x-api-key").value_or(head.find("api-key").value_or(""));
}

// Images and audio make the size a poor estimate, so it is capped at a minute's tokens and replaced
// once the usage is known.
double estimate_tokens(const Request& request, const ClientKey& key) {
  if (request.json() == nullptr) return 0;
  const double guess = static_cast<double>(request.body().size()) / kBytesPerToken;
  return key.tokens_per_minute > 0 ? std::min(guess, key.tokens_per_minute) : guess;
}

double tokens_taken(const Call& call, const Outcome& outcome, double estimate) {
  const Usage& usage = outcome.usage;
  if (usage.prompt_tokens) {
    return static_cast<double>(*usage.prompt_tokens) + usage.output_tokens.value_or(outcome.events);
  }
  // A client that leaves has still had its prompt computed.
  bool reached_engine = outcome.was_served() || outcome.events > 0 || call.cancellation.cancelled();
  return reached_engine ? estimate + outcome.events : 0;
}

class ClientKeys : public Extension, public Filter {
 public:
  ClientKeys(const std::string& path, SharedKeyRing keys, std::shared_ptr<KeyRates> rates)
      : ring_(std::move(keys)),
        rates_(std::move(rates)),
        file_({path}, [this, path](const std::vector<std::string>& texts) {
          return KeyRing::parse(texts[0], path).map([this](KeyRing ring) {
            rates_->keep_only(ring.names());
            ring_->set(std::make_shared<KeyRing>(std::move(ring)));
          });
        }) {}

  Result<> load() { return file_.load(); }
  Task<> run(Cancellation& stop) override { return file_.run(stop); }
  std::optional<std::string> warning() const override { return file_.warning(); }

  void attach(Routes& routes, Proxy& proxy) override {
    routes.add_guard(
        [this](Incoming& incoming, Audience audience) { return identify(incoming, audience); });
    proxy.add_filter(*this);
  }

  Task<Outcome> handle(const Call& call, Request request, http::ReplyWriter& out,
                       const Rest& rest) override {
    if (!call.key) co_return co_await rest(call, std::move(request), out);
    const ClientKey& key = *call.key;
    if (!key.may_use(call.model) && !key.may_use(request.model())) {
      co_return co_await refuse(
          call, out,
          openai_error(403, "permission_error",
                       "This key may not use the model '" +
                           request.model().substr(0, kMaxShownModelBytes) + "'."));
    }
    const double estimate = estimate_tokens(request, key);
    if (auto refusal = rates_->admit(key, estimate, Clock::now())) {
      ApiError error = openai_error(
          429, "rate_limit_error", "This key has reached its " + std::string(refusal->limit) + ".");
      error.retry_after_s = std::chrono::ceil<std::chrono::seconds>(refusal->retry_after).count();
      co_return co_await refuse(call, out, std::move(error));
    }
    Outcome outcome = co_await rest(call, std::move(request), out);
    rates_->settle(key, estimate, tokens_taken(call, outcome, estimate), Clock::now());
    co_return outcome;
  }

  void write_metrics(MetricsWriter& out) const override {
    out.counter("warmroute_unauthorized_requests_total", "Requests with no valid key.")
        .sample({}, unauthorized_);
    rates_->write_metrics(out);
  }

 private:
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
  WatchedFiles file_;  // last, since its thread uses the others
};

}  // namespace

Result<std::unique_ptr<Extension>> open_client_keys(const std::string& path, SharedKeyRing ring,
                                                    std::shared_ptr<KeyRates> rates) {
  auto keys = std::make_unique<ClientKeys>(path, std::move(ring), std::move(rates));
  if (auto loaded = keys->load(); !loaded) return fail("--client-keys-file: " + loaded.error());
  return keys;
}

}  // namespace warmroute

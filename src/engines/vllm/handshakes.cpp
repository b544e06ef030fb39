#include "engines/vllm/handshakes.h"

#include "engines/events/event_address.h"
#include "lib/base/uuid.h"
#include "lib/json/json_builder.h"

namespace warmroute {
namespace {

constexpr std::string_view kTransferMember = "kv_transfer_params";

// Asks for the prompt to be computed and for one token, not streamed.
void limit_to_prefill(Splice& body) {
  const Request& request = body.request();
  const Api api = request.route().api;
  if (api == Api::generate) {
    body.set("sampling_params", R"({"max_tokens":1})");
  } else {
    body.set(api == Api::responses ? "max_output_tokens" : "max_tokens", "1");
  }
  if (request.field("max_completion_tokens")) body.set("max_completion_tokens", "1");
  body.set("stream", "false");
  body.erase("stream_options");
  body.erase("min_tokens");
  if (api == Api::responses) {
    // Otherwise the engine would answer before it has computed, and keep a response for nobody.
    body.set("store", "false");
    body.erase("background");
  }
  // Its budget must be below max_tokens, and it has no part in the prompt.
  if (api == Api::messages && request.field("thinking")["type"].equals("enabled"))
    body.erase("thinking");
}

// The engines share a store, and the decode engine finds the prompt there by itself.
class SharedCacheHandshake final : public Handshake {
 public:
  void edit_prefill(Splice& body) const override {
    limit_to_prefill(body);
    body.erase("max_completion_tokens");
  }
};

// The prefill reply says where the blocks are, and the decode engine reads them.
class NixlHandshake final : public Handshake {
 public:
  explicit NixlHandshake(std::string host) : host_(std::move(host)) {}

  void edit_prefill(Splice& body) const override {
    limit_to_prefill(body);
    body.set(kTransferMember,
             R"({"do_remote_decode":true,"do_remote_prefill":false,"remote_engine_id":null,)"
             R"("remote_block_ids":null,"remote_host":null,"remote_port":null})");
  }

  bool read_prefill_reply(std::string_view reply) override {
    const auto json = JsonView::parse(reply);
    const JsonValue given = json ? (*json)[kTransferMember] : JsonValue();
    if (!given.is_object() || given.members().empty()) return false;
    JsonObjectBuilder params;
    for (const auto& [key, value] : given.members()) {
      if (!key.equals("remote_host")) params.set(key, value);
    }
    // A rank may be on another node than its API server, or have an interface of its own.
    const std::string stated = given["remote_host"].string().value_or("");
    params_ = params.set("remote_host", reachable_host(stated, host_)).take();
    return true;
  }

  void edit_decode(Splice& body) const override {
    if (!params_.empty()) body.set(kTransferMember, params_);
  }

 private:
  const std::string host_;
  std::string params_;
};

// Both legs carry one id, and the decode engine asks the prefill engine's bootstrap server for it.
class MooncakeHandshake final : public Handshake {
 public:
  MooncakeHandshake(const PrefillTarget& prefill, const EngineTraits& traits)
      : rank_(prefill.rank.value_or(random_bits()) % traits.transfer_ids.size()),
        engine_id_(traits.transfer_ids[rank_]),
        bootstrap_url_("http://" +
                       join_host_port(prefill.engine.address.host, traits.bootstrap_port)) {}

  bool is_concurrent() const override { return true; }
  std::optional<uint32_t> prefill_rank() const override { return rank_; }

  void edit_prefill(Splice& body) const override {
    limit_to_prefill(body);
    // The blocks are sent only if the one token ends the request by its length.
    for (std::string_view key : {"stop", "stop_token_ids", "stop_sequences"}) body.erase(key);
    if (const Api api = body.request().route().api; api != Api::messages && api != Api::generate)
      body.set("ignore_eos", "true");
    body.set(kTransferMember, params(/*is_prefill=*/true).take());
  }

  void edit_decode(Splice& body) const override {
    body.set(kTransferMember, params(/*is_prefill=*/false)
                                  .set("remote_engine_id", engine_id_)
                                  .set("remote_bootstrap_addr", bootstrap_url_)
                                  .take());
  }

 private:
  JsonObjectBuilder params(bool is_prefill) const {
    JsonObjectBuilder params;
    params.set("do_remote_decode", is_prefill).set("do_remote_prefill", !is_prefill);
    return params.set("transfer_id", transfer_id_);
  }

  const uint32_t rank_;
  const std::string engine_id_;
  const std::string bootstrap_url_;
  const std::string transfer_id_ = "xfer-" + random_uuid();
};

}  // namespace

std::unique_ptr<Handshake> start_vllm_handshake(const PrefillTarget& prefill) {
  if (prefill.connector == KvConnector::shared_cache)
    return std::make_unique<SharedCacheHandshake>();
  if (prefill.connector == KvConnector::nixl)
    return std::make_unique<NixlHandshake>(prefill.engine.address.host);
  const auto traits = prefill.engine.traits();
  // The decode leg must name the rank, and this API ignores the header that would choose it.
  const bool hides_rank = prefill.request.route().api == Api::responses;
  if (traits->transfer_ids.empty() || (hides_rank && traits->transfer_ids.size() > 1))
    return nullptr;
  return std::make_unique<MooncakeHandshake>(prefill, *traits);
}

}  // namespace warmroute

#include "fleet/engine.h"

#include <utility>

namespace warmroute {
namespace {

Url base_address(const std::string& url) {
  Url address = Url::parse(url).value();
  while (address.target.ends_with('/')) address.target.pop_back();
  return address;
}

uint64_t next_serial() {
  static std::atomic<uint64_t> last = 0;
  return ++last;
}

}  // namespace

Engine::Engine(std::string url_text, std::string engine_id, EngineSlot engine_slot)
    : url(std::move(url_text)),
      id(std::move(engine_id)),
      address(base_address(url)),
      slot(engine_slot),
      serial(next_serial()) {}

std::optional<EngineReport> Engine::report() const {
  std::lock_guard lock(mutex_);
  return report_;
}

void Engine::set_report(const std::optional<EngineReport>& report) {
  std::lock_guard lock(mutex_);
  report_ = report;
}

std::shared_ptr<const EngineTraits> Engine::traits() const {
  std::lock_guard lock(mutex_);
  return traits_;
}

void Engine::set_traits(EngineTraits traits) {
  std::lock_guard lock(mutex_);
  kind_ = traits.kind;
  traits_ = std::make_shared<const EngineTraits>(std::move(traits));
}

Lease::Lease(Engine& engine) : engine_(engine.shared_from_this()) {
  engine.in_flight_.fetch_add(1, std::memory_order_relaxed);
  engine.prefilling_.fetch_add(1, std::memory_order_relaxed);
}

Lease& Lease::operator=(Lease&& other) noexcept {
  release();
  engine_ = std::move(other.engine_);
  prefilling_ = other.prefilling_;
  return *this;
}

void Lease::start_decoding() {
  if (engine_ && std::exchange(prefilling_, false)) {
    engine_->prefilling_.fetch_sub(1, std::memory_order_relaxed);
  }
}

void Lease::release() {
  if (!engine_) return;
  start_decoding();
  engine_->in_flight_.fetch_sub(1, std::memory_order_relaxed);
  engine_.reset();
}

}  // namespace warmroute

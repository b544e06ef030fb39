#include "extensions/batches/credentials.h"

#include "lib/base/sha256.h"
#include "proxy/call.h"

namespace warmroute::batches {
namespace {

http::Headers credentials_in(const http::RequestHead& head) {
  http::Headers headers;
  for (const std::string_view name : kCredentialHeaders) {
    if (const auto value = head.find(name)) headers.add(name, *value);
  }
  return headers;
}

// The input's name on disk is random and never shown, and so serves as salt.
std::string digest_of(const Batch& batch, const http::Headers& credentials) {
  if (credentials.text().empty()) return "";
  std::string text = batch.input_disk_name;
  for (const std::string_view name : kCredentialHeaders) {
    text.append("\n").append(credentials.find(name).value_or(""));
  }
  const Sha256 digest = sha256_of(text);
  return {digest.begin(), digest.end()};
}

}  // namespace

std::string Credentials::digest_for(const Batch& batch, const http::RequestHead& head) {
  return digest_of(batch, credentials_in(head));
}

void Credentials::offer(const Batch& batch, const http::RequestHead& head) {
  if (batch.ended_at != 0 || batch.credentials_digest.empty()) return;
  http::Headers offered = credentials_in(head);
  if (digest_of(batch, offered) != batch.credentials_digest) return;
  std::lock_guard lock(mutex_);
  by_serial_[batch.serial] = std::move(offered);
}

void Credentials::forget(const Batch& batch) {
  std::lock_guard lock(mutex_);
  by_serial_.erase(batch.serial);
}

std::optional<http::Headers> Credentials::headers_for(const Batch& batch) const {
  if (batch.credentials_digest.empty()) return http::Headers();
  std::lock_guard lock(mutex_);
  if (const auto known = by_serial_.find(batch.serial); known != by_serial_.end()) {
    return known->second;
  }
  if (digest_of(batch, engine_key_) == batch.credentials_digest) return engine_key_;
  return std::nullopt;
}

}  // namespace warmroute::batches

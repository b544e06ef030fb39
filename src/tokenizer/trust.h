#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <mutex>
#include <span>

namespace warmroute {

// Whether a model's own ids are used, by how they have compared with its engines'. Any thread.
// Texts and chats count separately, because a text does not test the template.
class TokenizerTrust {
 public:
  explicit TokenizerTrust(size_t check_every) : check_every_(check_every) {}

  bool is_trusted() const { return is_trusted_; }

  // Without trust the engine's ids are there in any case, so every prompt is compared.
  bool is_due_for_check(bool is_chat) {
    Kind& kind = kinds_[is_chat ? 1 : 0];
    const size_t earlier = kind.requests.fetch_add(1, std::memory_order_relaxed);
    // Until enough checks have passed, also check requests 16, 32 and so on.
    const bool is_unproven = kind.passes < kFirstChecks && std::has_single_bit(earlier);
    return check_every_ > 0 &&
           (!is_trusted_ || earlier < kFirstChecks || is_unproven || earlier % check_every_ == 0);
  }

  // True if this changes is_trusted().
  bool count(bool is_chat, bool matches) {
    std::lock_guard lock(mutex_);
    Kind& kind = kinds_[is_chat ? 1 : 0];
    if (!matches) {
      // Each relapse doubles the proof, so a fault that few prompts show does not keep returning.
      if (is_trusted_) proof_ = std::min(2 * proof_, kLongestProof);
      kind.requests = kind.passes = 0;
      kind.owed = proof_;
    } else {
      ++kind.passes;
      // A chat tests all that a text does.
      for (Kind& tested : std::span(kinds_).first(is_chat ? 2 : 1)) {
        if (tested.owed == 1) tested.requests = tested.passes = 0;
        if (tested.owed > 0) --tested.owed;
      }
    }
    const bool is_trusted = kinds_[0].owed + kinds_[1].owed == 0;
    return is_trusted_.exchange(is_trusted) != is_trusted;
  }

 private:
  static constexpr size_t kFirstChecks = 8;
  static constexpr size_t kLongestProof = 1 << 16;

  struct Kind {
    std::atomic<size_t> requests = 0;
    std::atomic<size_t> passes = 0;
    size_t owed = 0;  // the matches in a row that must come before it is trusted again
  };

  const size_t check_every_;
  std::atomic<bool> is_trusted_ = true;
  std::mutex mutex_;
  std::array<Kind, 2> kinds_;
  size_t proof_ = 16;
};

}  // namespace warmroute

#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "cache_index/index.h"

namespace warmroute {

// One of vLLM's or SGLang's events, in whichever of its encodings it came.
struct KvEvent {
  enum class Kind { stored, removed, cleared };
  // What kind of layers the event's KV-cache group has.
  enum class Attention { unstated, full, partial };

  Kind kind = Kind::stored;
  StoredBlocks blocks;  // a removal has only names and a tier; the rank is left to the caller
  std::optional<uint64_t> group;
  Attention attention = Attention::unstated;
  uint32_t window_tokens = 0;  // of a sliding window, if that is stated
  bool is_map = false;         // rather than an array
  bool has_owner = false;      // a storage backend sent it
  bool clears_every_tier = false;
};

// Decodes the payloads of KV events, vLLM's from 0.9 on and SGLang's, into buffers that it reuses.
class EventBatch {
 public:
  // False if the payload is not a batch. What it gives points into the payload.
  bool decode(std::string_view payload);

  std::span<KvEvent> events() { return events_; }
  std::optional<uint32_t> rank() const { return rank_; }
  // Events that were left out because a field is missing or of the wrong type.
  size_t malformed_events() const { return malformed_events_; }

 private:
  struct Fields;
  struct Extent {
    size_t first;
    size_t count;
    bool has_contents;
  };

  bool extend_last_removal(const KvEvent& removal, const Extent& extent);
  bool add_event(Fields& fields);
  bool add_contents(const Fields& fields, KvEvent& event);

  std::vector<KvEvent> events_;
  std::optional<uint32_t> rank_;
  size_t malformed_events_ = 0;
  // The names of all events, one after another. Contents lie at the same positions.
  std::vector<uint64_t> names_;
  std::vector<uint64_t> contents_;
  std::vector<uint32_t> tokens_;
  std::vector<Extent> extents_;
};

}  // namespace warmroute

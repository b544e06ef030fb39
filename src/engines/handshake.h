#pragma once

#include <optional>
#include <string_view>

#include "protocol/splice.h"

namespace warmroute {

// How the two legs of one split request find each other. It serves one prefill attempt.
class Handshake {
 public:
  virtual ~Handshake() = default;

  // Whether the legs must be sent together, since each waits for the other.
  virtual bool is_concurrent() const { return false; }
  // If they are: the rank that the prefill leg must name, in place of any other choice.
  virtual std::optional<uint32_t> prefill_rank() const { return std::nullopt; }
  virtual void edit_prefill(Splice& body) const = 0;
  // False if the reply lacks what the decode leg needs, which then computes the prompt again.
  virtual bool read_prefill_reply(std::string_view /*reply*/) { return true; }
  virtual void edit_decode(Splice& /*body*/) const {}
};

}  // namespace warmroute

#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "protocol/request.h"

namespace warmroute {

// A request's body with a few top-level members changed. Every other byte, and the order of the
// keys, stay as the client wrote them. A later change to a key replaces an earlier one.
class Splice {
 public:
  explicit Splice(const Request& request) : request_(request) {}

  // Replaces the value of every member of that name, or adds one at the end. These two do
  // nothing to a body that is not JSON.
  void set(std::string_view key, std::string_view raw_json);
  // Removes every member of that name.
  void erase(std::string_view key);
  // For every kind of request.
  void set_model(std::string_view name);

  const Request& request() const { return request_; }
  // Of a request without a JSON body: the name that the server is to be sent.
  const std::string& plain_model() const { return plain_model_ ? *plain_model_ : request_.model(); }

  // The new body, for writev: views into the request and into this object, which are valid until
  // it is changed, moved or destroyed.
  std::vector<std::string_view> pieces() const;
  // The new body as a copy.
  std::string text() const;

 private:
  struct Edit {
    std::string key;
    std::string member;  // `,"key":value`, or empty to erase
    size_t value_offset = 0;
  };

  Edit& edit_for(std::string_view key);
  std::vector<std::string_view> json_pieces() const;
  std::vector<std::string_view> form_pieces() const;

  Request request_;
  std::vector<Edit> edits_;
  std::optional<std::string> plain_model_;
};

}  // namespace warmroute

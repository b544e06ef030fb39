// The view reads valid JSON as a full parser does, is safe on any other, and a splice changes only
// its fields.

#include <simdjson.h>

#include <string>

#include "fuzz.h"
#include "protocol/splice.h"
#include "protocol/text_chunks.h"

namespace warmroute::fuzz {
namespace {

constexpr int kDeepestWalk = 12;

void walk(JsonValue value, std::string_view text, int depth) {
  check(lies_in(value.raw(), text), "a value lies in its container");
  if (const auto string = value.string()) check(value.equals(*string), "a string equals itself");
  if (depth == kDeepestWalk) return;
  for (JsonValue element : value.elements()) walk(element, value.raw(), depth + 1);
  for (const JsonMember& member : value.members()) {
    walk(member.key, value.raw(), depth + 1);
    walk(member.value, value.raw(), depth + 1);
  }
}

void compare(JsonValue ours, simdjson::dom::element theirs, int depth) {
  if (theirs.is_string()) check(ours.string() == theirs.get_string().value(), "strings agree");
  if (theirs.is_int64()) check(ours.integer() == theirs.get_int64().value(), "integers agree");
  check(ours.number() || !theirs.is_int64(), "an integer is a number");
  if (theirs.is_bool()) check(ours.boolean() == theirs.get_bool().value(), "booleans agree");
  check(ours.is_null() == theirs.is_null(), "nulls agree");
  if (depth == kDeepestWalk) return;
  if (simdjson::dom::array array; theirs.get(array) == simdjson::SUCCESS) {
    auto element = ours.elements().begin();
    for (simdjson::dom::element expected : array) {
      check(element != std::default_sentinel, "no element is lost");
      compare(*element, expected, depth + 1);
      ++element;
    }
    check(element == std::default_sentinel, "no element is made up");
  }
  if (simdjson::dom::object object; theirs.get(object) == simdjson::SUCCESS) {
    auto member = ours.members().begin();
    for (auto [key, expected] : object) {
      check(member != std::default_sentinel && member->key.equals(key), "no member is lost");
      compare(member->value, expected, depth + 1);
      ++member;
    }
    check(member == std::default_sentinel, "no member is made up");
  }
}

std::vector<std::string_view> untouched_members(const JsonView& json) {
  std::vector<std::string_view> texts;
  for (const auto& [key, value] : json.members()) {
    if (key.equals("model") || key.equals("stream") || key.equals("priority")) continue;
    texts.insert(texts.end(), {key.raw(), value.raw()});
  }
  return texts;
}

std::string check_splice(const Request& request) {
  Splice splice(request);
  splice.set_model("a \"new\" model");
  splice.set("priority", "7");
  splice.erase("stream");
  std::string text = splice.text();
  const auto changed = JsonView::parse(text);
  check(changed.has_value(), "a spliced body parses");
  check((*changed)["model"].equals("a \"new\" model") && (*changed)["priority"].integer() == 7 &&
            !(*changed)["stream"],
        "a splice makes its changes");
  check(untouched_members(*changed) == untouched_members(*request.json()),
        "a splice leaves other members alone");
  return text;
}

void check_text_chunks(const Request& request) {
  uint32_t end = 0;
  for (const TextChunk& chunk : text_chunks(request, request.model())) {
    check(chunk.end >= end && chunk.end <= request.body().size(), "chunks advance within the body");
    end = chunk.end;
  }
}

}  // namespace

void test(std::string_view input) {
  static simdjson::dom::parser parser;
  simdjson::dom::element reference;
  const bool valid = parser.parse(input.data(), input.size()).get(reference) == simdjson::SUCCESS &&
                     reference.is_object();
  const auto json = JsonView::parse(input);
  check(json || !valid, "a valid object is accepted");
  if (!json) return;
  walk(json->root(), input, 0);
  if (valid) compare(json->root(), reference, 0);

  const auto body = std::make_shared<const Bytes>(input);
  for (const ApiRoute& route : proxy_routes()) {
    if (!route.generates_text && route.api != Api::embeddings) continue;
    const auto request = Request::read(route, body, "application/json", "");
    check(request.has_value() == (*json)["model"].is_string(), "a request needs only a model");
    if (!request) return;
    check_text_chunks(*request);
    if (route.api != Api::chat) continue;
    request->max_tokens();
    request->priority("priority");
    const std::string spliced = check_splice(*request);
    check(!valid || parser.parse(spliced).error() == simdjson::SUCCESS, "a splice stays valid");
  }
}

}  // namespace warmroute::fuzz

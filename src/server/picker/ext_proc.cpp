#include "server/picker/ext_proc.h"

#include <algorithm>
#include <map>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include "lib/base/text.h"

namespace warmroute::ext_proc {
namespace {

using protozero::pbf_reader;
using protozero::pbf_wire_type;
using protozero::pbf_writer;

constexpr std::string_view kLoadBalancerNamespace = "envoy.lb";
constexpr std::string_view kSubsetNamespace = "envoy.lb.subset_hint";
constexpr std::string_view kSubsetKey = "x-gateway-destination-endpoint-subset";
constexpr std::string_view kServedKey = "x-gateway-destination-endpoint-served";
constexpr size_t kMaxSubsetSize = 65536;

// The fields of a google.protobuf.Value.
constexpr uint32_t kStringValue = 3;
constexpr uint32_t kStructValue = 5;
constexpr uint32_t kListValue = 6;

// Visits each string, bytes or message with that field number.
void for_each_field(std::string_view message, uint32_t number, auto visit) {
  for (pbf_reader reader(message.data(), message.size());
       reader.next(number, pbf_wire_type::length_delimited);) {
    const auto view = reader.get_view();
    visit(std::string_view(view.data(), view.size()));
  }
}

std::optional<std::string_view> find_field(std::string_view message, uint32_t number) {
  std::optional<std::string_view> last;
  for_each_field(message, number, [&](std::string_view value) { last = value; });
  return last;
}

std::string_view field(std::string_view message, uint32_t number) {
  return find_field(message, number).value_or("");
}

uint64_t number_field(std::string_view message, uint32_t number) {
  uint64_t last = 0;
  for (pbf_reader reader(message.data(), message.size());
       reader.next(number, pbf_wire_type::varint);)
    last = reader.get_uint64();
  return last;
}

// In a Struct or in Metadata, which both hold a map as their first field.
std::optional<std::string_view> find_entry(std::string_view message, std::string_view key) {
  std::optional<std::string_view> found;
  for_each_field(message, 1, [&](std::string_view entry) {
    if (field(entry, 1) == key) found = field(entry, 2);
  });
  return found;
}

// The value is a list of endpoints, or one string with commas.
std::vector<std::string> decode_subset(std::string_view value) {
  std::vector<std::string> endpoints;
  auto add = [&](std::string_view item) {
    for (std::string_view rest = field(item, kStringValue);
         !rest.empty() && endpoints.size() < kMaxSubsetSize;) {
      const size_t end = std::min(rest.find(','), rest.size() - 1) + 1;
      endpoints.emplace_back(trim(rest.substr(0, rest.find(','))));
      rest.remove_prefix(end);
    }
  };
  add(value);
  for_each_field(field(value, kListValue), 1, add);
  std::ranges::sort(endpoints);
  return endpoints;
}

void decode_metadata(std::string_view metadata, ProcessingRequest& request) {
  if (const auto subset =
          find_entry(find_entry(metadata, kSubsetNamespace).value_or(""), kSubsetKey))
    request.subset = decode_subset(*subset);
  const auto served =
      find_entry(find_entry(metadata, kLoadBalancerNamespace).value_or(""), kServedKey);
  request.served_endpoint = field(served.value_or(""), kStringValue);
}

BodyMode body_mode(uint64_t number) {
  constexpr uint64_t kFullDuplexStreamed = 4;
  if (number == 0) return BodyMode::none;
  return number == kFullDuplexStreamed ? BodyMode::full_duplex_streamed : BodyMode::other;
}

void decode_phase(std::string_view content, ProcessingRequest& request, http::HeadBuilder* head) {
  if (request.phase == Phase::request_body || request.phase == Phase::response_body) {
    request.body = field(content, 1);
    request.end_of_stream = number_field(content, 2) != 0;
  } else if (request.phase == Phase::request_headers || request.phase == Phase::response_headers) {
    request.end_of_stream = number_field(content, 3) != 0;
    if (head == nullptr) return;
    // Envoy sends a value as `raw_value`, and others may send it as `value`.
    for_each_field(field(content, 1), 1, [&](std::string_view header) {
      const std::string_view raw = field(header, 3);
      head->add(field(header, 1), raw.empty() ? field(header, 2) : raw);
    });
  }
}

// By name in lower case. Gateways differ in how a header is repeated, so its values are joined.
std::map<std::string, std::string> joined_by_name(std::span<const http::Header> headers) {
  std::map<std::string, std::string> joined;
  for (const auto& [name, value] : headers) {
    if (http::is_framing_header(name)) continue;
    std::string key(name);
    std::ranges::transform(key, key.begin(), to_lower);
    const auto [entry, is_new] = joined.try_emplace(std::move(key), trim(value));
    if (!is_new) entry->second.append(", ").append(trim(value));
  }
  return joined;
}

void add_text(pbf_writer& message, uint32_t number, std::string_view text) {
  message.add_string(number, text.data(), text.size());
}

void add_edits(pbf_writer& parent, uint32_t number, const HeaderEdits& edits) {
  pbf_writer mutation(parent, number);
  for (const auto& [name, value] : edits.set) {
    pbf_writer option(mutation, 1);
    {
      pbf_writer header(option, 1);
      add_text(header, 1, name);
      add_text(header, 3, value);
    }
    constexpr int kOverwriteIfExistsOrAdd = 2;
    option.add_enum(3, kOverwriteIfExistsOrAdd);
  }
  for (const std::string& name : edits.removed) add_text(mutation, 2, name);
}

// `fill` writes the CommonResponse.
std::string encode_phase(Phase phase, auto fill) {
  std::string encoded;
  pbf_writer message(encoded);
  {
    pbf_writer response(message, static_cast<uint32_t>(phase));
    pbf_writer common(response, 1);
    // Its status, CONTINUE, is the default. But protozero would leave out a message that is empty.
    common.add_enum(1, 0);
    fill(common);
  }
  return encoded;
}

}  // namespace

Result<ProcessingRequest> decode(std::string_view message, http::HeadBuilder* head) try {
  ProcessingRequest request;
  std::string_view content;
  for (pbf_reader reader(message.data(), message.size()); reader.next();) {
    const uint32_t number = reader.tag();
    if (reader.wire_type() != pbf_wire_type::length_delimited) {
      reader.skip();
      continue;
    }
    const auto view = reader.get_view();
    const std::string_view value(view.data(), view.size());
    // The phases are numbered from 2 here.
    if (number >= 2 && number <= 7) {
      request.phase = static_cast<Phase>(number - 1);
      content = value;
    }
    if (number == 8) decode_metadata(value, request);
    if (number == 11)
      request.body_modes = {body_mode(number_field(value, 1)), body_mode(number_field(value, 2))};
  }
  request.only_observes = number_field(message, 10) != 0;
  if (request.phase == Phase::none) return fail("a message has no headers, body or trailers");
  decode_phase(content, request, head);
  return request;
} catch (const protozero::exception&) {
  return fail("a message is not a valid protobuf");
}

HeaderEdits HeaderEdits::between(const http::Head& head, std::span<const http::Header> wanted) {
  HeaderEdits edits;
  std::map<std::string, std::string> present = joined_by_name(head.headers);
  for (auto& [name, value] : joined_by_name(wanted)) {
    const auto was = present.extract(name);
    if (was.empty() || was.mapped() != value) edits.set.emplace_back(name, std::move(value));
  }
  edits.removed.reserve(present.size());
  for (const auto& [name, value] : present) edits.removed.push_back(name);
  return edits;
}

std::string encode_pick(std::string_view endpoints, HeaderEdits edits) {
  std::erase_if(edits.set, [](const auto& header) { return header.first == kDestinationHeader; });
  std::erase(edits.removed, kDestinationHeader);
  edits.set.emplace_back(kDestinationHeader, endpoints);
  std::string encoded = encode_phase(Phase::request_headers, [&](pbf_writer& common) {
    add_edits(common, 2, edits);
    common.add_bool(5, true);  // clear_route_cache
  });
  pbf_writer message(encoded);
  {
    pbf_writer dynamic_metadata(message, 8);
    pbf_writer space(dynamic_metadata, 1);
    add_text(space, 1, kLoadBalancerNamespace);
    pbf_writer space_value(space, 2);
    pbf_writer entries(space_value, kStructValue);
    pbf_writer entry(entries, 1);
    add_text(entry, 1, kDestinationHeader);
    pbf_writer value(entry, 2);
    add_text(value, kStringValue, endpoints);
  }
  return encoded;
}

std::string encode_reply_head(const HeaderEdits& edits) {
  return encode_phase(Phase::response_headers,
                      [&](pbf_writer& common) { add_edits(common, 2, edits); });
}

std::string encode_body(Phase phase, std::string_view bytes, bool end_of_stream) {
  return encode_phase(phase, [&](pbf_writer& common) {
    pbf_writer mutation(common, 3);
    pbf_writer streamed(mutation, 3);
    streamed.add_bool(2, end_of_stream);
    add_text(streamed, 1, bytes);
  });
}

std::string encode_trailers(Phase phase) {
  std::string encoded;
  pbf_writer(encoded).add_message(static_cast<uint32_t>(phase), "", 0);
  return encoded;
}

std::string encode_own_reply(int status, const HeaderEdits& headers, std::string_view body) {
  std::string encoded;
  pbf_writer message(encoded);
  {
    pbf_writer reply(message, 7);
    pbf_writer(reply, 1).add_enum(1, status);
    add_edits(reply, 2, headers);
    add_text(reply, 3, body);
  }
  return encoded;
}

}  // namespace warmroute::ext_proc

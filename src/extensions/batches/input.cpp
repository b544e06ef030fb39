#include "extensions/batches/input.h"

#include <fmt/core.h>

#include <algorithm>

#include "extensions/batches/json_check.h"
#include "lib/base/text.h"
#include "protocol/request.h"

namespace warmroute::batches {
namespace {

constexpr int64_t kPortionBytes = 256 << 10;
constexpr size_t kMaxCustomIdBytes = 512;
constexpr size_t kMaxFaultsInPortion = 1000;

bool is_line_end(char c) { return c == '\n' || c == '\r'; }

// Cuts a line, and its LF, CRLF or CR, off the text.
std::string_view cut_line(std::string_view& text) {
  const std::string_view line(text.begin(), std::ranges::find_if(text, is_line_end));
  text.remove_prefix(line.size());
  if (text.starts_with('\r')) text.remove_prefix(1);
  if (text.starts_with('\n')) text.remove_prefix(1);
  return line;
}

// What a file that starts so is, if it cannot be JSON Lines.
std::string_view other_format(std::string_view start) {
  if (start.starts_with("\x1f\x8b") || start.starts_with("PK\x03\x04")) return "compressed";
  if (start.starts_with("\xff\xfe") || start.starts_with("\xfe\xff") ||
      start.substr(0, 2).find('\0') != start.npos) {
    return "in UTF-16 or UTF-32";
  }
  return "";
}

auto refuse_line(std::string_view code, std::string message, std::string_view parameter = "") {
  return fail(LineFault{0, code, std::move(message), parameter});
}

Result<JsonView, LineFault> view_line(std::string_view text) {
  const std::optional<size_t> fault = find_json_fault(text);
  if (fault && !is_utf8(text)) return refuse_line("invalid_encoding", "This line is not UTF-8.");
  if (fault) {
    constexpr size_t kShownBytes = 16;
    const std::string_view near =
        text.substr(*fault - std::min(*fault, kShownBytes), 2 * kShownBytes);
    return refuse_line("invalid_json_line",
                       fmt::format("This line is not valid JSON at byte {}, near `{}`. Each line "
                                   "must hold one whole request.",
                                   *fault, near));
  }
  auto view = JsonView::parse(text);
  if (!view) return refuse_line("invalid_json_line", "This line is not one JSON object.");
  return std::move(*view);
}

Result<void, LineFault> check_envelope(const JsonView& line, const ApiRoute& endpoint) {
  for (const std::string_view name : {"custom_id", "body"}) {
    if (line[name].is_missing_or_null()) {
      return refuse_line("missing_required_parameter",
                         fmt::format("Missing required parameter '{}'.", name), name);
    }
  }
  const size_t id_bytes = line["custom_id"].string().value_or("").size();
  if (id_bytes == 0 || id_bytes > kMaxCustomIdBytes) {
    return refuse_line(
        "invalid_value",
        fmt::format("'custom_id' must be a string of 1 to {} bytes.", kMaxCustomIdBytes),
        "custom_id");
  }
  if (!line["method"].is_missing_or_null() &&
      !equals_ignoring_case(line["method"].string().value_or(""), "POST")) {
    return refuse_line("invalid_value", "'method' must be POST.", "method");
  }
  if (!line["url"].is_missing_or_null() && !line["url"].equals(endpoint.path)) {
    return refuse_line("mismatched_url",
                       fmt::format("'url' must be the batch's endpoint, {}.", endpoint.path),
                       "url");
  }
  return {};
}

// Gives its model.
Result<std::string, LineFault> check_body(JsonValue body, const ApiRoute& endpoint,
                                          size_t max_depth) {
  if (!body.is_object()) return refuse_line("invalid_type", "'body' must be an object.", "body");
  const auto request = Request::read(endpoint, std::make_shared<Bytes>(body.raw()), "", "");
  if (!request) {
    return refuse_line("invalid_value", "'body' must name a 'model'.", "body.model");
  }
  if (request->streaming()) {
    return refuse_line("invalid_value", "A batch cannot stream: remove 'stream'.", "body.stream");
  }
  if (request->json()->is_deeper_than(max_depth)) {
    return refuse_line(
        "invalid_value",
        fmt::format("'body' is nested more than {} levels deep (--max-json-depth).", max_depth),
        "body");
  }
  return request->model();
}

}  // namespace

InputReader::Portion InputReader::next() {
  const DiskFile file = DiskFile::to_read(path_);
  const int64_t file_bytes = file.size();
  const std::string text = read_lines(file, file_bytes);
  Portion portion;
  if (const std::string_view format = other_format(text); place_.offset == 0 && !format.empty()) {
    portion.faults.push_back(
        {1, "invalid_encoding", fmt::format("The file is {}. Upload it as plain UTF-8.", format)});
    place_.ended = true;
  }
  for (std::string_view rest = text; !rest.empty() && !place_.ended;) {
    const std::string_view line = cut_line(rest);
    take_line(line, place_.offset + (line.data() - text.data()), portion);
    place_.ended = place_.ended || portion.faults.size() == kMaxFaultsInPortion;
  }
  place_.offset += std::ssize(text);
  place_.ended = place_.ended || place_.offset == file_bytes;
  if (place_.ended && place_.requests == 0 && portion.faults.empty()) {
    portion.faults.push_back({0, "empty_file", "The file holds no requests."});
  }
  return portion;
}

std::string InputReader::read_lines(const DiskFile& file, int64_t file_bytes) const {
  for (std::string text;;) {
    const int64_t at = place_.offset + std::ssize(text);
    const std::string more = file.read(at, std::min(kPortionBytes, file_bytes - at));
    text += more;
    if (at + std::ssize(more) == file_bytes) return text;
    // A CR in the last place may be half of a CRLF, so it waits for the next byte.
    const size_t from = at == place_.offset ? 0 : at - place_.offset - 1;
    const std::string_view searched =
        std::string_view(text).substr(from, text.size() - from - (text.ends_with('\r') ? 1 : 0));
    if (const size_t end = searched.find_last_of("\r\n"); end != searched.npos) {
      text.resize(from + end + 1);
      return text;
    }
    if (text.size() > limits_.max_body_bytes + 1) return text;
  }
}

void InputReader::take_line(std::string_view text, int64_t offset, Portion& portion) {
  ++place_.number;
  const auto give_up = [&](std::string_view code, std::string message) {
    portion.faults.push_back({place_.number, code, std::move(message)});
    place_.ended = true;
  };
  if (text.size() > limits_.max_body_bytes) {
    return give_up("line_too_long", fmt::format("This line is longer than {} bytes "
                                                "(--max-body-size).",
                                                limits_.max_body_bytes));
  }
  const char* start = text.data();
  // On any line, since files get joined.
  text = without_byte_order_mark(text);
  if (trim(text).empty()) return;
  if (++place_.requests > kMaxRequests) {
    return give_up("too_many_tasks", fmt::format("A batch has at most {} requests.", kMaxRequests));
  }
  const auto view = view_line(text);
  auto model =
      view.and_then([&](const JsonView& line) { return check_envelope(line, endpoint_); })
          .and_then([&] { return check_body((*view)["body"], endpoint_, limits_.max_json_depth); });
  if (!model) {
    portion.faults.push_back(std::move(model.error()));
    portion.faults.back().number = place_.number;
    return;
  }
  const std::string_view body = (*view)["body"].raw();
  if (place_.requests == 1) place_.model = *model;
  if (place_.model != *model) place_.model.clear();
  if (!is_known_(*model)) model->clear();
  portion.lines.push_back({place_.number, *(*view)["custom_id"].string(),
                           offset + (body.data() - start), std::ssize(body), std::move(*model)});
}

}  // namespace warmroute::batches

// The input's first line is the Content-Type of a form, whose last part is a batch's input file.

#include <sys/mman.h>
#include <unistd.h>

#include <string>
#include <utility>

#include "extensions/batches/input.h"
#include "fuzz.h"
#include "lib/base/bytes.h"
#include "lib/json/json_view.h"
#include "protocol/multipart_stream.h"

namespace warmroute::fuzz {
namespace {

using Parts = std::vector<std::pair<std::string, std::string>>;  // names and contents

std::optional<Parts> stream_form(std::string_view content_type,
                                 const std::vector<std::vector<char>>& pieces) {
  Parts parts;
  FormStream form(content_type, {[&](const FormPart& part) { parts.emplace_back(part.name, ""); },
                                 [&](std::string_view bytes) { parts.back().second += bytes; }});
  for (const auto& piece : pieces) form.feed(view(piece));
  return form.ended() ? std::optional(parts) : std::nullopt;
}

void read_as_batch(std::string_view file) {
  static const int descriptor = memfd_create("input", 0);
  check(ftruncate(descriptor, 0) == 0 &&
            pwrite(descriptor, file.data(), file.size(), 0) == std::ssize(file),
        "the file is written");
  const http::ServerLimits limits;
  batches::InputReader reader("/proc/self/fd/" + std::to_string(descriptor),
                              *find_route("/v1/completions"), limits,
                              [](std::string_view) { return true; });
  int64_t number = 0;
  size_t findings = 0;
  while (!reader.ended()) {
    const auto portion = reader.next();
    findings += portion.lines.size() + portion.faults.size();
    for (const batches::Line& line : portion.lines) {
      check(std::exchange(number, line.number) < line.number, "lines come in order");
      const Bytes body(file.substr(line.body_offset, line.body_bytes));
      const auto json = JsonView::parse(body.view());
      check(json && (*json)["model"].string() == line.known_model, "a line's place is its body");
    }
  }
  check(findings > 0 && std::cmp_greater_equal(findings, reader.place().requests),
        "each request is taken or refused");
}

}  // namespace

void test(std::string_view input) {
  const size_t line_end = input.find('\n');
  if (line_end == input.npos) return;
  const std::string_view content_type = input.substr(0, line_end);
  const std::string_view body = input.substr(line_end + 1);

  const auto parts = stream_form(content_type, {{body.begin(), body.end()}});
  check(parts == stream_form(content_type, cut(body)), "any split gives the same parts");
  if (const auto whole = parse_form(content_type, body); whole && parts) {
    Parts expected;
    expected.reserve(whole->size());
    for (const FormPart& part : *whole) expected.emplace_back(part.name, part.content);
    check(*parts == expected, "a form reads the same whole and in pieces");
  }
  if (parts && !parts->empty()) read_as_batch(parts->back().second);
}

}  // namespace warmroute::fuzz

#include "lib/telemetry/metrics.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "lib/base/invariant.h"
#include "lib/base/text.h"

namespace warmroute {
namespace {

// Whole numbers end in ".0", as in Python's client: dashboards match `le` labels as text.
void append_number(std::string& out, double value) {
  if (!std::isfinite(value)) {
    out += std::isnan(value) ? "NaN" : value > 0 ? "+Inf" : "-Inf";
    return;
  }
  char digits[32];
  bool whole = std::abs(value) < 1e15 && value == std::floor(value);
  char* end = whole
                  ? std::to_chars(digits, std::end(digits), static_cast<int64_t>(value)).ptr
                  : std::to_chars(digits, std::end(digits), value, std::chars_format::general).ptr;
  out.append(digits, end);
  if (whole) out += ".0";
}

void append_label_value(std::string& out, std::string_view text) {
  while (!text.empty()) {
    size_t length = utf8_character_length(text);
    if (length == 0) {
      out += "\xef\xbf\xbd";
    } else if (text[0] == '\n') {
      out += "\\n";
    } else if (length == 1) {
      if (text[0] == '"' || text[0] == '\\') out += '\\';
      out += text[0];
    } else {
      out += text.substr(0, length);
    }
    text.remove_prefix(length == 0 ? 1 : length);
  }
}

std::string spell(Labels labels) {
  std::string text;
  for (const Label& label : labels) {
    if (!text.empty()) text += ',';
    text.append(label.name).append("=\"");
    append_label_value(text, label.value);
    text += '"';
  }
  return text;
}

}  // namespace

void Histogram::observe(double value, uint64_t times) {
  INVARIANT(std::ranges::is_sorted(bounds_));
  size_t bucket = 0;
  while (bucket < bounds_.size() && value > bounds_[bucket]) ++bucket;
  buckets_[bucket].add(times);
  sum_.fetch_add(value * static_cast<double>(times), std::memory_order_relaxed);
}

uint64_t Histogram::count() const {
  uint64_t total = 0;
  for (const Counter& bucket : buckets_) total += bucket.value();
  return total;
}

MetricsWriter& MetricsWriter::counter(std::string_view name, std::string_view help) {
  return open(name, "counter", help);
}

MetricsWriter& MetricsWriter::gauge(std::string_view name, std::string_view help) {
  return open(name, "gauge", help);
}

MetricsWriter& MetricsWriter::histogram(std::string_view name, std::string_view help) {
  return open(name, "histogram", help);
}

MetricsWriter& MetricsWriter::open(std::string_view name, std::string_view type,
                                   std::string_view help) {
  family_ = name;
  page_.append("# HELP ").append(name).append(" ").append(help);
  page_.append("\n# TYPE ").append(name).append(" ").append(type).append("\n");
  return *this;
}

void MetricsWriter::sample(Labels labels, double value) { write_line("", spell(labels), value); }

void MetricsWriter::sample(Labels labels, const Counter& value) {
  sample(labels, static_cast<double>(value.value()));
}

void MetricsWriter::sample(Labels labels, const Histogram& value) {
  const std::string plain = spell(labels);
  std::string bounded = plain + (plain.empty() ? "le=\"" : ",le=\"");
  const size_t bound_offset = bounded.size();
  double total = 0;
  for (size_t i = 0; i < value.buckets_.size(); ++i) {
    total += static_cast<double>(value.buckets_[i].value());
    bounded.resize(bound_offset);
    append_number(bounded, i < value.bounds_.size() ? value.bounds_[i] : INFINITY);
    bounded += '"';
    write_line("_bucket", bounded, total);
  }
  write_line("_count", plain, total);
  write_line("_sum", plain, value.sum());
}

void MetricsWriter::write_line(std::string_view suffix, std::string_view labels, double value) {
  INVARIANT(!family_.empty());
  page_.append(family_).append(suffix);
  if (!labels.empty()) page_.append("{").append(labels).append("}");
  page_ += ' ';
  append_number(page_, value);
  page_ += '\n';
}

}  // namespace warmroute

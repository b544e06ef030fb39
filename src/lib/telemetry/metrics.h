#pragma once

#include <atomic>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace warmroute {

// Any thread.
class Counter {
 public:
  void add(uint64_t amount = 1) { value_.fetch_add(amount, std::memory_order_relaxed); }
  uint64_t value() const { return value_.load(std::memory_order_relaxed); }

 private:
  std::atomic<uint64_t> value_ = 0;
};

// Any thread. The rising upper bounds must outlive it.
class Histogram {
 public:
  explicit Histogram(std::span<const double> bounds)
      : bounds_(bounds), buckets_(bounds.size() + 1) {}

  void observe(double value, uint64_t times = 1);
  uint64_t count() const;
  double sum() const { return sum_.load(std::memory_order_relaxed); }

 private:
  friend class MetricsWriter;
  std::span<const double> bounds_;
  std::vector<Counter> buckets_;
  std::atomic<double> sum_ = 0;
};

struct Label {
  std::string_view name;
  std::string_view value;
};
using Labels = std::initializer_list<Label>;

// Builds one page of Prometheus's text format. Open a family, then add its samples:
//   out.gauge("warmroute_things", "Things held.").sample({{"server", url}}, 3);
class MetricsWriter {
 public:
  MetricsWriter& counter(std::string_view name, std::string_view help);
  MetricsWriter& gauge(std::string_view name, std::string_view help);
  MetricsWriter& histogram(std::string_view name, std::string_view help);

  void sample(Labels labels, double value);
  void sample(Labels labels, const Counter& value);
  void sample(Labels labels, const Histogram& value);

  std::string take() { return std::move(page_); }

 private:
  MetricsWriter& open(std::string_view name, std::string_view type, std::string_view help);
  void write_line(std::string_view suffix, std::string_view labels, double value);

  std::string page_;
  std::string family_;
};

}  // namespace warmroute

#pragma once

#include <functional>
#include <string>
#include <vector>

#include "extensions/batches/disk_file.h"
#include "extensions/batches/records.h"
#include "lib/http/server_limits.h"
#include "protocol/route.h"

namespace warmroute::batches {

inline constexpr int64_t kMaxRequests = 1'000'000;

// Finds the requests in an input file, a portion at a time.
class InputReader {
 public:
  struct Place {
    int64_t offset = 0;
    int64_t number = 0;  // of the last line read
    int64_t requests = 0;
    bool ended = false;
    std::string model;  // empty if two requests have named different ones
  };
  struct Portion {
    std::vector<Line> lines;
    std::vector<LineFault> faults;
  };

  using ModelCheck = std::function<bool(std::string_view model)>;

  InputReader(std::string path, const ApiRoute& endpoint, const http::ServerLimits& limits,
              ModelCheck is_known)
      : path_(std::move(path)),
        endpoint_(endpoint),
        limits_(limits),
        is_known_(std::move(is_known)) {}

  bool ended() const { return place_.ended; }
  const Place& place() const { return place_; }
  void go_back_to(const Place& place) { place_ = place; }
  // Blocks. If it throws, it has not moved on.
  Portion next();

 private:
  // Whole lines, or the start of one that is too long.
  std::string read_lines(const DiskFile& file, int64_t file_bytes) const;
  void take_line(std::string_view text, int64_t offset, Portion& portion);

  const std::string path_;
  const ApiRoute& endpoint_;
  const http::ServerLimits& limits_;
  const ModelCheck is_known_;
  Place place_;
};

}  // namespace warmroute::batches

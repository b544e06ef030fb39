#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "lib/base/clock.h"

// Times are in Unix seconds, and 0 is "not yet". An owner is a key's name, or empty without keys.
namespace warmroute::batches {

inline constexpr int64_t kForEver = INT64_MAX;

inline int64_t unix_now() { return static_cast<int64_t>(unix_seconds()); }

struct StoredFile {
  std::string id;
  std::string owner;
  std::string disk_name;
  std::string filename;
  std::string purpose;
  int64_t bytes = 0;
  int64_t created_at = 0;
  int64_t expires_at = 0;
};

// The store keeps these numbers.
enum class Status : int64_t {
  validating,
  in_progress,
  finalizing,  // its window has ended, and the lines that are left are being written off
  cancelling,
  completed,
  failed,
  expired,
  cancelled,
};

struct Tokens {
  int64_t input = 0;
  int64_t cached = 0;
  int64_t output = 0;
  int64_t reasoning = 0;
};

struct Batch {
  int64_t serial = 0;
  std::string id;
  std::string owner;
  std::string credentials_digest;  // empty if its creator sent none, or keys are on
  std::string endpoint;
  std::string window;
  std::string metadata;  // a JSON object
  std::string input_file_id;
  std::string input_disk_name;
  int64_t output_lifetime_s = 0;  // 0: the usual retention
  int64_t created_at = 0;
  int64_t expires_at = 0;

  Status status = Status::validating;
  int64_t in_progress_at = 0;
  int64_t cancelling_at = 0;
  int64_t ended_at = 0;
  int64_t total = 0;  // 0 until the input has been found valid
  int64_t completed = 0;
  int64_t failed = 0;
  Tokens tokens;
  // Bytes past these in the two result files were never committed, and count for nothing.
  int64_t output_bytes = 0;
  int64_t error_bytes = 0;
  std::string output_file_id;
  std::string error_file_id;
  std::string faults;  // the JSON array of what is wrong with the input, or empty
  std::string model;   // empty unless the input is valid and all its lines name this one
};

// A request in an input file.
struct Line {
  int64_t number = 0;
  std::string custom_id;
  int64_t body_offset = 0;
  int64_t body_bytes = 0;
  std::string known_model;  // its model, if the fleet had that when the line was checked
};

struct LineFault {
  int64_t number = 0;  // 0 for the file as a whole
  std::string_view code;
  std::string message;
  std::string_view parameter;
};

struct LineResult {
  int64_t number = 0;
  bool succeeded = false;
  std::string text;  // a line of the output or the error file, with its end
  Tokens tokens;
};

struct PageQuery {
  std::string after;  // an id, which need not exist any longer
  int64_t limit = 0;
  bool oldest_first = false;
};

template <class Record>
struct Page {
  std::vector<Record> records;
  bool has_more = false;
};

}  // namespace warmroute::batches

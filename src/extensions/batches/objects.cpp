#include "extensions/batches/objects.h"

#include <fmt/core.h>

#include <algorithm>

#include "extensions/batches/json_check.h"
#include "lib/base/text.h"
#include "lib/json/json_view.h"

namespace warmroute::batches {
namespace {

std::string text_or_null(std::string_view text) {
  return text.empty() ? "null" : json_string(text);
}

std::string number_or_null(int64_t number) {
  return number == 0 || number == kForEver ? "null" : std::to_string(number);
}

template <class Record>
std::string list_json(const Page<Record>& page) {
  std::string data;
  for (const Record& record : page.records) data += (data.empty() ? "" : ",") + to_json(record);
  return fmt::format(R"({{"object":"list","data":[{}],"first_id":{},"last_id":{},"has_more":{}}})",
                     data, data.empty() ? "null" : json_string(page.records.front().id),
                     data.empty() ? "null" : json_string(page.records.back().id), page.has_more);
}

std::string usage_json(const Tokens& tokens) {
  return fmt::format(R"({{"input_tokens":{},"input_tokens_details":{{"cached_tokens":{}}},)"
                     R"("output_tokens":{},"output_tokens_details":{{"reasoning_tokens":{}}},)"
                     R"("total_tokens":{}}})",
                     tokens.input, tokens.cached, tokens.output, tokens.reasoning,
                     tokens.input + tokens.output);
}

// Chats and completions have one set of names, and responses and messages another.
Tokens tokens_in(JsonValue usage) {
  const auto either = [&](std::string_view one, std::string_view other) {
    return usage[one] ? usage[one] : usage[other];
  };
  const auto count = [](JsonValue value) {
    return std::clamp<int64_t>(value.integer().value_or(0), 0, UINT32_MAX);
  };
  return {count(either("prompt_tokens", "input_tokens")),
          count(either("prompt_tokens_details", "input_tokens_details")["cached_tokens"]),
          count(either("completion_tokens", "output_tokens")),
          count(either("completion_tokens_details", "output_tokens_details")["reasoning_tokens"])};
}

std::string result_line(const Batch& batch, const Line& line, std::string_view response,
                        std::string_view error) {
  std::string text =
      fmt::format(R"({{"id":"{}","custom_id":{},"response":{},"error":{}}})",
                  request_id_of(batch, line), json_string(line.custom_id), response, error);
  // In valid JSON these can only be space between tokens.
  std::ranges::replace_if(text, [](char c) { return c == '\n' || c == '\r'; }, ' ');
  text += '\n';
  return text;
}

}  // namespace

std::string_view name_of(Status status) {
  constexpr std::string_view kNames[] = {"validating", "in_progress", "finalizing", "cancelling",
                                         "completed",  "failed",      "expired",    "cancelled"};
  const auto index = static_cast<size_t>(status);
  return index < std::size(kNames) ? kNames[index] : "failed";
}

std::string to_json(const StoredFile& file) {
  return fmt::format(R"({{"id":"{}","object":"file","bytes":{},"created_at":{},"expires_at":{},)"
                     R"("filename":{},"purpose":{},"status":"processed","status_details":null}})",
                     file.id, file.bytes, file.created_at, number_or_null(file.expires_at),
                     json_string(file.filename), json_string(file.purpose));
}

std::string to_json(const Batch& batch) {
  const auto ended_as = [&](Status status) {
    return number_or_null(batch.status == status ? batch.ended_at : 0);
  };
  const std::string errors =
      batch.faults.empty() ? "null" : R"({"object":"list","data":)" + batch.faults + "}";
  // The last three counts are the Python router's names for the first three.
  const std::string counts =
      fmt::format(R"("request_counts":{{"total":{0},"completed":{1},"failed":{2}}},)"
                  R"("total_requests":{0},"completed_requests":{1},"failed_requests":{2})",
                  batch.total, batch.completed, batch.failed);
  const std::string times =
      fmt::format(R"("created_at":{0},"in_progress_at":{1},"expires_at":{2},"finalizing_at":{3},)"
                  R"("completed_at":{3},"failed_at":{4},"expired_at":{5},"cancelling_at":{6},)"
                  R"("cancelled_at":{7})",
                  batch.created_at, number_or_null(batch.in_progress_at), batch.expires_at,
                  ended_as(Status::completed), ended_as(Status::failed), ended_as(Status::expired),
                  number_or_null(batch.cancelling_at), ended_as(Status::cancelled));
  return fmt::format(
      R"({{"id":"{}","object":"batch","status":"{}","endpoint":{},"completion_window":{},)"
      R"("input_file_id":"{}","output_file_id":{},"error_file_id":{},"errors":{},{},{},)"
      R"("usage":{},"metadata":{}}})",
      batch.id, name_of(batch.status), json_string(batch.endpoint), json_string(batch.window),
      batch.input_file_id, text_or_null(batch.output_file_id), text_or_null(batch.error_file_id),
      errors, times, counts, usage_json(batch.tokens), batch.metadata);
}

std::string to_json(std::span<const LineFault> faults) {
  std::string items;
  for (const LineFault& fault : faults) {
    items += fmt::format(R"({}{{"code":"{}","message":{},"param":{},"line":{}}})",
                         items.empty() ? "" : ",", fault.code, json_string(fault.message),
                         text_or_null(fault.parameter), number_or_null(fault.number));
  }
  return "[" + items + "]";
}

std::string to_json(const Page<StoredFile>& page) { return list_json(page); }
std::string to_json(const Page<Batch>& page) { return list_json(page); }

std::string request_id_of(const Batch& batch, const Line& line) {
  return fmt::format("batch_req_{}_{}", batch.id.substr(batch.id.find('_') + 1), line.number);
}

LineResult result_of_reply(const Batch& batch, const Line& line, int status,
                           std::string_view body) {
  const std::string_view json = trim(body);
  const bool is_json = (json.starts_with('{') || json.starts_with('[')) && !find_json_fault(json);
  const std::string quoted = is_json ? "" : json_string(body);
  const std::string response =
      fmt::format(R"({{"status_code":{},"request_id":"{}","body":{}}})", status,
                  request_id_of(batch, line), is_json ? json : quoted);
  const bool is_ok = status >= 200 && status < 300;
  const std::string_view error =
      is_ok && !is_json ? R"({"code":"invalid_response","message":"The reply is not valid JSON."})"
                        : "null";
  return {line.number, is_ok && is_json, result_line(batch, line, response, error),
          is_json ? tokens_in(JsonValue(json)["usage"]) : Tokens{}};
}

LineResult result_without_reply(const Batch& batch, const Line& line, std::string_view code,
                                std::string_view message) {
  const std::string error =
      fmt::format(R"({{"code":"{}","message":{}}})", code, json_string(message));
  return {line.number, false, result_line(batch, line, "null", error)};
}

}  // namespace warmroute::batches

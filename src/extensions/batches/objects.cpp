#include "extensions/batches/objects.h"

#include <fmt/core.h>

#include <algorithm>

#include "extensions/batches/json_check.h"
#include "lib/base/text.h"
#include "lib/json/json_builder.h"

namespace warmroute::batches {
namespace {

std::optional<int64_t> number_or_null(int64_t number) {
  return number == 0 || number == kForEver ? std::nullopt : std::optional(number);
}

template <class Record>
std::string list_json(const Page<Record>& page) {
  JsonArrayBuilder data;
  for (const Record& record : page.records) data.push(JsonValue(to_json(record)));
  JsonObjectBuilder list;
  list.set("object", "list").set("data", data);
  list.set("first_id", data.empty() ? std::nullopt : std::optional(page.records.front().id));
  list.set("last_id", data.empty() ? std::nullopt : std::optional(page.records.back().id));
  return list.set("has_more", page.has_more).take();
}

JsonObjectBuilder usage_json(const Tokens& tokens) {
  return JsonObjectBuilder()
      .set("input_tokens", tokens.input)
      .set("input_tokens_details", JsonObjectBuilder().set("cached_tokens", tokens.cached))
      .set("output_tokens", tokens.output)
      .set("output_tokens_details", JsonObjectBuilder().set("reasoning_tokens", tokens.reasoning))
      .set("total_tokens", tokens.input + tokens.output);
}

// Chats and completions have one set of names, and responses, messages and Cohere's APIs another.
Tokens tokens_in(JsonValue reply) {
  JsonValue usage = reply["usage"];
  if (!usage) usage = reply["meta"];
  if (usage["billed_units"]) usage = usage["billed_units"];
  const auto either = [&](std::string_view one, std::string_view other) {
    return usage[one] ? usage[one] : usage[other];
  };
  const auto count = [](JsonValue value) {
    return static_cast<int64_t>(std::clamp<double>(value.number().value_or(0), 0, UINT32_MAX));
  };
  return {count(either("prompt_tokens", "input_tokens")) + count(usage["image_tokens"]),
          count(either("prompt_tokens_details", "input_tokens_details")["cached_tokens"]),
          count(either("completion_tokens", "output_tokens")),
          count(either("completion_tokens_details", "output_tokens_details")["reasoning_tokens"])};
}

// `response` is JSON. It and the error are null if they are empty.
std::string result_line(const Batch& batch, const Line& line, std::string_view response,
                        std::string_view error_code, std::string_view error_message) {
  std::optional<JsonObjectBuilder> error;
  if (!error_code.empty()) error.emplace().set("code", error_code).set("message", error_message);
  JsonObjectBuilder result;
  result.set("id", request_id_of(batch, line)).set("custom_id", line.custom_id);
  std::string text = result.set("response", JsonValue(response)).set("error", error).take();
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
  JsonObjectBuilder json;
  json.set("id", file.id).set("object", "file").set("bytes", file.bytes);
  json.set("created_at", file.created_at).set("expires_at", number_or_null(file.expires_at));
  json.set("filename", file.filename).set("purpose", file.purpose);
  return json.set("status", "processed").set("status_details", nullptr).take();
}

std::string to_json(const Batch& batch) {
  const auto ended_as = [&](Status status) {
    return number_or_null(batch.status == status ? batch.ended_at : 0);
  };
  std::optional<JsonObjectBuilder> errors;
  if (!batch.faults.empty()) errors.emplace().set("object", "list").add("data", batch.faults);
  JsonObjectBuilder counts;
  counts.set("total", batch.total).set("completed", batch.completed).set("failed", batch.failed);
  return JsonObjectBuilder()
      .set("id", batch.id)
      .set("object", "batch")
      .set("status", name_of(batch.status))
      .set("endpoint", batch.endpoint)
      .set("model", null_if_empty(batch.model))
      .set("completion_window", batch.window)
      .set("input_file_id", batch.input_file_id)
      .set("output_file_id", null_if_empty(batch.output_file_id))
      .set("error_file_id", null_if_empty(batch.error_file_id))
      .set("errors", errors)
      .set("created_at", batch.created_at)
      .set("in_progress_at", number_or_null(batch.in_progress_at))
      .set("expires_at", batch.expires_at)
      .set("finalizing_at", ended_as(Status::completed))
      .set("completed_at", ended_as(Status::completed))
      .set("failed_at", ended_as(Status::failed))
      .set("expired_at", ended_as(Status::expired))
      .set("cancelling_at", number_or_null(batch.cancelling_at))
      .set("cancelled_at", ended_as(Status::cancelled))
      .set("request_counts", counts)
      .set("total_requests", batch.total)  // these three are the Python router's names
      .set("completed_requests", batch.completed)
      .set("failed_requests", batch.failed)
      .set("usage", usage_json(batch.tokens))
      .set("metadata", JsonValue(batch.metadata))
      .take();
}

std::string to_json(std::span<const LineFault> faults) {
  JsonArrayBuilder items;
  for (const LineFault& fault : faults) {
    JsonObjectBuilder item;
    item.set("code", fault.code).set("message", fault.message);
    item.set("param", null_if_empty(fault.parameter)).set("line", number_or_null(fault.number));
    items.push(item);
  }
  return items.take();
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
  JsonObjectBuilder response;
  response.set("status_code", status).set("request_id", request_id_of(batch, line));
  is_json ? response.add("body", json) : response.set("body", body);
  const bool is_ok = status >= 200 && status < 300;
  return {line.number, is_ok && is_json,
          result_line(batch, line, response.take(), is_ok && !is_json ? "invalid_response" : "",
                      "The reply is not valid JSON."),
          is_json ? tokens_in(JsonValue(json)) : Tokens{}};
}

LineResult result_without_reply(const Batch& batch, const Line& line, std::string_view code,
                                std::string_view message) {
  return {line.number, false, result_line(batch, line, "", code, message)};
}

}  // namespace warmroute::batches

#pragma once

#include <span>
#include <string>

#include "extensions/batches/records.h"

// Records as OpenAI's JSON objects.
namespace warmroute::batches {

std::string_view name_of(Status status);

std::string to_json(const StoredFile& file);
std::string to_json(const Batch& batch);
std::string to_json(std::span<const LineFault> faults);
std::string to_json(const Page<StoredFile>& page);
std::string to_json(const Page<Batch>& page);

// The same on every try of a line.
std::string request_id_of(const Batch& batch, const Line& line);
LineResult result_of_reply(const Batch& batch, const Line& line, int status, std::string_view body);
LineResult result_without_reply(const Batch& batch, const Line& line, std::string_view code,
                                std::string_view message);

}  // namespace warmroute::batches

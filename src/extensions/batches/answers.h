#pragma once

#include <string>

#include "extensions/batches/storage.h"
#include "protocol/api_error.h"
#include "proxy/incoming.h"

// What the routes of files and of batches share.
namespace warmroute::batches {

// A JSON body, or a refusal.
using Answer = Result<std::string, ApiError>;

std::string owner_of(const Incoming& incoming);

// Also for what another key owns.
ApiError not_found(std::string_view kind, std::string_view id);
ApiError storage_failed(std::string_view doing, const StorageError& error);

Task<> send_answer(http::Exchange& exchange, Answer answer);

// Answers with what `work` makes of the store.
Task<> answer_from_store(Incoming& incoming, Storage& storage, std::string_view doing,
                         std::function<Answer(Store&)> work);

}  // namespace warmroute::batches

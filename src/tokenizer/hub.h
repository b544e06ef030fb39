#pragma once

#include <string>

#include "lib/async/task.h"
#include "lib/async/wakeup.h"
#include "lib/http/curl/client.h"
#include "tokenizer/hub_cache.h"
#include "tokenizer/tokenizer_files.h"

namespace warmroute {

// Where the Hugging Face Hub and its cache are, by the variables that its own clients read.
struct Hub {
  // Blocks, to read the token's file.
  static Hub from_environment();

  // Downloads kTokenizerFileNames at `revision`, which is "main" or a commit.
  Task<Result<std::vector<HubFile>>> download(std::string id, std::string revision,
                                              Cancellation& cancellation) const;
  // Downloads one file, which may be weights. One that the model lacks comes back empty.
  Task<Result<HubFile>> download_file(std::string id, std::string revision, std::string name,
                                      size_t max_bytes, curl::Client& client,
                                      Cancellation& cancellation) const;

  std::string endpoint;
  std::string cache_folder;
  std::string token;
  bool offline = false;
};

}  // namespace warmroute

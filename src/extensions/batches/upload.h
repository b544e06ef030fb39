#pragma once

#include <optional>
#include <string>

#include "extensions/batches/folder.h"
#include "extensions/batches/records.h"
#include "lib/base/result.h"
#include "lib/base/string_map.h"
#include "protocol/api_error.h"
#include "protocol/multipart_stream.h"

namespace warmroute::batches {

// Room in a form for all that is not its file.
inline constexpr size_t kMaxFormOverheadBytes = 64 << 10;

ApiError file_too_large(size_t max_bytes);

// The form of one POST /v1/files, whose file goes to disk as it comes. Every call blocks, and
// throws when the disk fails.
class Upload {
 public:
  struct Received {
    StoredFile file;
    int64_t lifetime_s = 0;
  };

  Upload(Folder& folder, std::string_view content_type, size_t max_file_bytes);
  Upload(const Upload&) = delete;
  Upload& operator=(const Upload&) = delete;
  // Removes the content, unless it was kept.
  ~Upload();

  Result<void, ApiError> feed(std::string_view piece);
  // Makes the content durable.
  Result<Received, ApiError> finish();
  // Once the store has the file. It does not block.
  void keep() { kept_ = true; }

 private:
  void on_part(const FormPart& part);
  void on_content(std::string_view content);

  Folder& folder_;
  const size_t max_file_bytes_;
  FormStream form_;
  StoredFile file_;
  std::optional<DiskFile> content_;
  StringMap<std::string> fields_;
  std::string* field_ = nullptr;  // the one being read; null within the file
  size_t body_bytes_ = 0;
  std::optional<ApiError> refusal_;
  bool kept_ = false;
};

}  // namespace warmroute::batches

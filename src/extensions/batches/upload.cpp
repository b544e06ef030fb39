#include "extensions/batches/upload.h"

#include <fmt/core.h>

#include "extensions/batches/parameters.h"

namespace warmroute::batches {
namespace {

constexpr size_t kMaxFilenameBytes = 1024;
constexpr size_t kMaxPurposeBytes = 64;

ApiError malformed_form() {
  return bad_request("The body must be a whole multipart/form-data form.");
}

}  // namespace

ApiError file_too_large(size_t max_bytes) {
  return openai_error(
      413, "invalid_request_error",
      fmt::format("The file is larger than {} bytes (--file-max-size).", max_bytes));
}

Upload::Upload(Folder& folder, std::string_view content_type, size_t max_file_bytes)
    : folder_(folder),
      max_file_bytes_(max_file_bytes),
      form_(content_type, {[this](const FormPart& part) { on_part(part); },
                           [this](std::string_view content) { on_content(content); }}) {}

Upload::~Upload() {
  // What cannot be removed now is removed at the next start.
  if (content_ && !kept_) unlink(folder_.path_of(file_.disk_name).c_str());
  folder_.add_arriving_bytes(-file_.bytes);
}

Result<void, ApiError> Upload::feed(std::string_view piece) {
  body_bytes_ += piece.size();
  const bool is_well_formed = form_.feed(piece);
  if (refusal_) return fail(*refusal_);
  if (!is_well_formed) return fail(malformed_form());
  if (body_bytes_ - file_.bytes > kMaxFormOverheadBytes) {
    return fail(bad_request("Besides its 'file', the form may hold at most 64 KiB."));
  }
  return {};
}

Result<Upload::Received, ApiError> Upload::finish() {
  if (body_bytes_ > 0 && !form_.ended()) return fail(malformed_form());
  if (!content_) return fail(missing_parameter("file"));
  file_.purpose = fields_["purpose"].empty() ? "unknown" : fields_["purpose"];
  if (file_.purpose.size() > kMaxPurposeBytes || file_.filename.size() > kMaxFilenameBytes) {
    return fail(bad_request(fmt::format("'purpose' may have {} bytes, and the file's name {}.",
                                        kMaxPurposeBytes, kMaxFilenameBytes)));
  }
  const auto lifetime_s = read_lifetime("expires_after", fields_["expires_after[anchor]"],
                                        fields_["expires_after[seconds]"]);
  if (!lifetime_s) return fail(lifetime_s.error());
  content_->sync();
  folder_.sync_names();
  return Received{file_, *lifetime_s};
}

void Upload::on_part(const FormPart& part) {
  if (part.name != "file") {
    field_ = &fields_[part.name];
    field_->clear();
  } else if (content_) {
    refusal_ = bad_request("The form has more than one 'file'.");
  } else {
    field_ = nullptr;
    file_.filename = part.filename.value_or("upload");
    file_.disk_name = Folder::new_upload_name();
    content_ = DiskFile::to_write(folder_.path_of(file_.disk_name));
  }
}

void Upload::on_content(std::string_view content) {
  if (refusal_) return;
  if (field_ != nullptr) {
    *field_ += content;
  } else if (file_.bytes + content.size() > max_file_bytes_) {
    refusal_ = file_too_large(max_file_bytes_);
  } else {
    const int64_t offset = std::exchange(file_.bytes, file_.bytes + std::ssize(content));
    folder_.add_arriving_bytes(std::ssize(content));
    folder_.require_room();
    content_->write(offset, content);
  }
}

}  // namespace warmroute::batches

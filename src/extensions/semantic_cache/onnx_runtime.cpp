#include "extensions/semantic_cache/onnx_runtime.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <array>
#include <cstdlib>
#include <filesystem>
#include <optional>

#include "extensions/semantic_cache/onnx_api.h"

namespace warmroute::semantic {
namespace {

using Handle = OnnxApi::Handle;
using OwnedHandle = std::unique_ptr<void, void (*)(Handle)>;

// Makes calls until one fails.
class OnnxCalls {
 public:
  explicit OnnxCalls(const OnnxApi& api) : api_(api) {}

  template <class Function, class... Arguments>
  void operator()(Function function, Arguments... arguments) {
    if (error_) return;
    if (OnnxApi::Status status = function(arguments...)) {
      error_ = api_.error_message(status);
      api_.release_status(status);
    }
  }
  // For a function whose last parameter receives something that `release` frees.
  template <class Function, class... Arguments>
  OwnedHandle make(void (*release)(Handle), Function function, Arguments... arguments) {
    Handle made = nullptr;
    (*this)(function, arguments..., &made);
    return {made, release};
  }
  template <class Function>
  std::string name(Function function, Handle session, size_t index) {
    Handle allocator = nullptr;
    char* text = nullptr;
    (*this)(api_.default_allocator, &allocator);
    (*this)(function, session, index, allocator, &text);
    std::string copy = text != nullptr ? text : "";
    (*this)(api_.allocator_free, allocator, text);
    return copy;
  }

  const std::optional<std::string>& error() const { return error_; }

 private:
  const OnnxApi& api_;
  std::optional<std::string> error_;
};

std::string usual_library() {
  std::error_code ignored;
  const auto home = std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path();
  for (const auto& folder : {home, home / "../lib/warmroute"}) {
    if (auto file = folder / "libonnxruntime.so"; exists(file, ignored)) return file;
  }
  const char* versioned = "libonnxruntime.so.1";
  return dlopen(versioned, RTLD_NOW) != nullptr ? versioned : "libonnxruntime.so";
}

}  // namespace

struct OnnxRuntime {
  OnnxApi api;
  OwnedHandle env;
  OwnedHandle cpu_memory;
};

void forbid_onnx_telemetry() {
  setenv("ORT_DISABLE_TELEMETRY", "1", 0);  // NOLINT(concurrency-mt-unsafe)
}

// The library is never closed, because it leaves destructors with the threads that called it.
Result<std::shared_ptr<const OnnxRuntime>> open_onnx_runtime(const std::string& path) {
  const std::string file =
      path.empty() ? usual_library() : std::filesystem::absolute(path).string();
  void* library = dlopen(file.c_str(), RTLD_NOW);
  void* entry = library != nullptr ? dlsym(library, "OrtGetApiBase") : nullptr;
  if (entry == nullptr) {
    return fail(fmt::format(
        "cannot load ONNX Runtime ({}); install it as docs/semantic-cache.md says, or name it with "
        "--semantic-cache-runtime",
        dlerror()));  // NOLINT(concurrency-mt-unsafe): glibc keeps one for each thread
  }
  const OnnxApi::Base* base = reinterpret_cast<const OnnxApi::Base* (*)()>(entry)();
  void* const* table = base->table(OnnxApi::kVersion);
  if (table == nullptr) {
    return fail(fmt::format("{} is ONNX Runtime {}, and 1.{} or later is needed", file,
                            base->release_name(), OnnxApi::kVersion));
  }
  const OnnxApi api{table};
  OnnxCalls call(api);
  OwnedHandle env = call.make(api.release_env, api.create_env, OnnxApi::kLogFatalOnly, "warmroute");
  call(api.disable_telemetry, env.get());
  OwnedHandle memory = call.make(api.release_memory_info, api.create_cpu_memory_info, 0, 0);
  if (call.error()) return fail("cannot start ONNX Runtime: " + *call.error());
  return std::make_shared<const OnnxRuntime>(OnnxRuntime{api, std::move(env), std::move(memory)});
}

Result<OnnxEncoder> OnnxEncoder::load(std::shared_ptr<const OnnxRuntime> runtime,
                                      std::string_view weights) {
  const OnnxApi& api = runtime->api;
  OnnxCalls call(api);
  const OwnedHandle options = call.make(api.release_options, api.create_options);
  call(api.set_threads, options.get(), 1);
  OnnxEncoder encoder;
  encoder.runtime_ = runtime;
  encoder.session_ = call.make(api.release_session, api.create_session, runtime->env.get(),
                               weights.data(), weights.size(), options.get());
  Handle session = encoder.session_.get();
  size_t inputs = 0;
  call(api.input_count, session, &inputs);
  encoder.inputs_.resize(inputs);
  for (size_t index = 0; index < inputs; ++index)
    encoder.inputs_[index] = call.name(api.input_name, session, index);
  encoder.output_ = call.name(api.output_name, session, 0);
  if (call.error()) return fail(*call.error());
  for (const std::string& name : encoder.inputs_) {
    if (name != "input_ids" && name != "attention_mask" && name != "token_type_ids")
      return fail(fmt::format("it takes the input {}, which text encoders do not", name));
  }
  return encoder;
}

Result<TokenVectors> OnnxEncoder::run(const std::vector<uint32_t>& ids) const {
  const OnnxApi& api = runtime_->api;
  OnnxCalls call(api);
  const std::array<int64_t, 2> shape = {1, static_cast<int64_t>(ids.size())};
  std::vector<int64_t> wide(ids.begin(), ids.end()), ones(ids.size(), 1), zeros(ids.size(), 0);
  std::vector<OwnedHandle> owned;
  std::vector<Handle> tensors(inputs_.size());
  std::vector<const char*> names(inputs_.size());
  for (size_t index = 0; index < inputs_.size(); ++index) {
    const std::string& name = inputs_[index];
    auto& data = name == "input_ids" ? wide : name == "attention_mask" ? ones : zeros;
    owned.push_back(call.make(api.release_value, api.create_tensor, runtime_->cpu_memory.get(),
                              data.data(), data.size() * sizeof(int64_t), shape.data(),
                              shape.size(), OnnxApi::kInt64));
    tensors[index] = owned.back().get();
    names[index] = name.c_str();
  }
  const char* output_name = output_.c_str();
  const OwnedHandle output =
      call.make(api.release_value, api.run, session_.get(), nullptr, names.data(), tensors.data(),
                tensors.size(), &output_name, 1);

  const OwnedHandle layout = call.make(api.release_shape, api.shape_of, output.get());
  int type = 0;
  size_t rank = 0;
  std::array<int64_t, 3> sizes{};
  void* data = nullptr;
  call(api.element_type, layout.get(), &type);
  call(api.rank, layout.get(), &rank);
  if (rank == sizes.size()) call(api.dimensions, layout.get(), sizes.data(), sizes.size());
  call(api.tensor_data, output.get(), &data);
  if (call.error()) return fail(*call.error());
  if (type != OnnxApi::kFloat || sizes[0] != 1 || sizes[1] != shape[1] || sizes[2] < 1)
    return fail("its first output is not a vector of 32-bit floats for each token");
  const auto* values = static_cast<const float*>(data);
  return TokenVectors{static_cast<size_t>(sizes[2]), {values, values + sizes[1] * sizes[2]}};
}

}  // namespace warmroute::semantic

#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "lib/base/result.h"

// ONNX Runtime, loaded on demand so that the router neither builds nor starts against it. Every
// call is for any thread, and blocks.
namespace warmroute::semantic {

struct OnnxRuntime;

// Microsoft's later builds report their use unless the environment forbids it. Call this while
// starting up.
void forbid_onnx_telemetry();

// With no path, looks beside the program, in its ../lib/warmroute and where the system does.
Result<std::shared_ptr<const OnnxRuntime>> open_onnx_runtime(const std::string& path);

// A vector for each token, one after the other.
struct TokenVectors {
  size_t width = 0;
  std::vector<float> values;
};

// A transformer that reads one text at a time, on the caller's thread.
class OnnxEncoder {
 public:
  static Result<OnnxEncoder> load(std::shared_ptr<const OnnxRuntime> runtime,
                                  std::string_view weights);

  Result<TokenVectors> run(const std::vector<uint32_t>& ids) const;

 private:
  std::shared_ptr<const OnnxRuntime> runtime_;
  std::shared_ptr<void> session_;
  std::vector<std::string> inputs_;
  std::string output_;
};

}  // namespace warmroute::semantic

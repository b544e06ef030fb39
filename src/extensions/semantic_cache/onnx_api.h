#pragma once

#include <cstddef>
#include <cstdint>

namespace warmroute::semantic {

// The few functions of ONNX Runtime's C API that are used, since Debian 12 has no header for it.
// The API is a table that only ever grows, so each function keeps its place.
struct OnnxApi {
  static constexpr uint32_t kVersion = 15;
  static constexpr int kLogFatalOnly = 4;
  static constexpr int kFloat = 1;
  static constexpr int kInt64 = 7;

  using Handle = void*;
  using Status = void*;  // null for success

  // What OrtGetApiBase() points to.
  struct Base {
    void* const* (*table)(uint32_t version);
    const char* (*release_name)();
  };

  template <class... Arguments>
  using Call = Status (*)(Arguments...);
  struct Place {
    template <class Function>
    operator Function*() const {
      return reinterpret_cast<Function*>(address);
    }
    void* address;
  };

  void* const* table;

  const char* (*error_message)(Status) = Place{table[2]};
  Call<int, const char*, Handle*> create_env = Place{table[3]};
  Call<Handle> disable_telemetry = Place{table[6]};
  Call<Handle, const void*, size_t, Handle, Handle*> create_session = Place{table[8]};
  Call<Handle, Handle, const char* const*, const Handle*, size_t, const char* const*, size_t,
       Handle*>
      run = Place{table[9]};
  Call<Handle*> create_options = Place{table[10]};
  Call<Handle, int> set_threads = Place{table[24]};
  Call<Handle, size_t*> input_count = Place{table[30]};
  Call<Handle, size_t, Handle, char**> input_name = Place{table[36]};
  Call<Handle, size_t, Handle, char**> output_name = Place{table[37]};
  Call<Handle, void*, size_t, const int64_t*, size_t, int, Handle*> create_tensor =
      Place{table[49]};
  Call<Handle, void**> tensor_data = Place{table[51]};
  Call<Handle, int*> element_type = Place{table[60]};
  Call<Handle, size_t*> rank = Place{table[61]};
  Call<Handle, int64_t*, size_t> dimensions = Place{table[62]};
  Call<Handle, Handle*> shape_of = Place{table[65]};
  Call<int, int, Handle*> create_cpu_memory_info = Place{table[69]};
  Call<Handle, void*> allocator_free = Place{table[76]};
  Call<Handle*> default_allocator = Place{table[78]};
  void (*release_env)(Handle) = Place{table[92]};
  void (*release_status)(Status) = Place{table[93]};
  void (*release_memory_info)(Handle) = Place{table[94]};
  void (*release_session)(Handle) = Place{table[95]};
  void (*release_value)(Handle) = Place{table[96]};
  void (*release_shape)(Handle) = Place{table[99]};
  void (*release_options)(Handle) = Place{table[100]};
};

}  // namespace warmroute::semantic

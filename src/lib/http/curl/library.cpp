#include "lib/http/curl/library.h"

#include <dlfcn.h>

#include <string>

namespace warmroute::curl {
namespace {

// scripts/package names it too.
constexpr const char* kLibraryFile = "libcurl.so.4";

Result<Library> load_library() {
  void* handle = dlopen(kLibraryFile, RTLD_NOW);
  if (handle == nullptr) {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc keeps the text for each thread
    return fail(std::string("libcurl cannot be loaded: ") + dlerror());
  }
  std::string missing;
  auto find = [&]<class Function>(Function& function, const char* name) {
    function = reinterpret_cast<Function>(dlsym(handle, name));
    if (function == nullptr) missing = name;
  };
  Library library{};
  decltype(&curl_global_init) global_init = nullptr;
  find(global_init, "curl_global_init");
  find(library.easy_init, "curl_easy_init");
  find(library.easy_setopt, "curl_easy_setopt");
  find(library.easy_getinfo, "curl_easy_getinfo");
  find(library.easy_strerror, "curl_easy_strerror");
  find(library.easy_cleanup, "curl_easy_cleanup");
  find(library.slist_append, "curl_slist_append");
  find(library.slist_free_all, "curl_slist_free_all");
  find(library.multi_init, "curl_multi_init");
  find(library.multi_add_handle, "curl_multi_add_handle");
  find(library.multi_remove_handle, "curl_multi_remove_handle");
  find(library.multi_perform, "curl_multi_perform");
  find(library.multi_poll, "curl_multi_poll");
  find(library.multi_wakeup, "curl_multi_wakeup");
  find(library.multi_info_read, "curl_multi_info_read");
  find(library.multi_cleanup, "curl_multi_cleanup");
  if (!missing.empty()) return fail("libcurl is too old: it has no " + missing);
  if (const CURLcode code = global_init(CURL_GLOBAL_DEFAULT); code != CURLE_OK) {
    return fail(std::string("libcurl cannot start: ") + library.easy_strerror(code));
  }
  return library;
}

}  // namespace

const Result<Library>& Library::get() {
  static const Result<Library> library = load_library();
  return library;
}

}  // namespace warmroute::curl

#include "extensions/callbacks/settings.h"
#include "lib/base/url.h"

namespace warmroute {
namespace {

// Refuse a URL without a scheme, because the import error would quote its secrets.
bool can_name_object(const std::string& target) {
  return target.find('.') != std::string::npos && target.front() != '.' && target.back() != '.' &&
         target.find_first_of("/?:@") == std::string::npos;
}

Result<> check_callback_target(const std::string& target) {
  if (is_webhook(target)) {
    auto url = Url::parse(target);
    if (!url) return fail("--callbacks: " + url.error());
  } else if (!target.empty() && !can_name_object(target)) {
    return fail("--callbacks: give a URL, or a Python object as module.instance");
  }
  return {};
}

}  // namespace

void add_callbacks_options(flags::Table& table, CallbackSettings& settings) {
  table.section("Callbacks");
  table
      .add("callbacks", flags::text(settings.target, "URL|OBJECT"),
           "A webhook, or a Python handler as module.instance, to call before and after each "
           "request. A webhook gets WARMROUTE_CALLBACK_TOKEN as a bearer token.")
      .reloadable();
  table.add("callbacks-timeout", flags::positive_seconds(settings.timeout),
            "Time that one callback may take.");
  table.add("callbacks-on-failure",
            flags::choice(settings.fails_open, {{"closed", false}, {"open", true}}),
            "Whether a request is refused (closed) or served (open) when its callback fails.");
  table.add("callbacks-python", flags::text(settings.python, "PROGRAM"),
            "The Python that runs a handler, and has its imports.");
  table.add("callbacks-max-reply-size", flags::bytes(settings.max_reply_bytes, 1),
            "The largest reply that is passed to a callback.");
  table.add("callbacks-max-memory", flags::bytes(settings.max_memory_bytes, 1),
            "Half is for replies on their way, and half for messages that wait.");
  table.add("request-rewriter", flags::choice(settings.request_rewriter, {"noop"}),
            "Leaves requests as they are.");
  table.require([&settings] { return check_callback_target(settings.target); });
}

}  // namespace warmroute

#include "proxy/own_request.h"

#include <fmt/core.h>

#include "lib/http/head_parser.h"

namespace warmroute {

Task<> run_own_request(Proxy& proxy, LoopContext& loop, OwnRequest request, ReplyCapture& reply,
                       Cancellation& cancellation) {
  constexpr std::string_view kJson = "application/json";
  const std::string text =
      fmt::format("{} {} HTTP/1.1\r\nHost: warmroute\r\nContent-Type: {}\r\n{}\r\n",
                  request.route.method, request.route.path, kJson, request.headers.text());
  http::RequestHead head;
  head.storage.assign(text.begin(), text.end());
  Call call{loop,
            head,
            &reply,
            cancellation,
            std::move(request.id),
            Clock::now(),
            std::move(request.key),
            request.is_own,
            request.background};
  if (auto parsed = http::parse_head(head); !parsed) {
    co_return co_await refuse(call,
                              openai_error(400, "invalid_request_error", parsed.error().cause));
  }
  auto viewed = Request::read(request.route, std::make_shared<Bytes>(request.body), kJson, "");
  if (!viewed) co_return co_await refuse(call, std::move(viewed.error()));
  call.request = std::move(*viewed);
  co_await proxy.run(call);
}

}  // namespace warmroute

#include "extensions/callbacks/adapter_process.h"

#include <fmt/core.h>
#include <openssl/rand.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <csignal>

#include "embedded/callback_adapter.h"
#include "lib/base/base64.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/json/json_builder.h"
#include "lib/json/json_view.h"

namespace warmroute {
namespace {

using namespace std::chrono_literals;

constexpr int kChannelDescriptor = 3;
constexpr Duration kImportTimeout = 120s;
constexpr Duration kAdapterPollInterval = 10ms;
constexpr size_t kMaxGreetingBytes = 8192;

// The sources come over the channel, so that no file has to be installed or written.
constexpr const char* kBootstrap =
    "import json, sys, types\n"
    "order = json.loads(open(3, 'rb', closefd=False).readline())\n"
    "sys.modules['warmroute_adapter'] = types.ModuleType('warmroute_adapter')\n"
    "for file, source in order['files'].items():\n"
    "    name = 'warmroute_adapter.' + file[:-3]\n"
    "    module = sys.modules[name] = types.ModuleType(name)\n"
    "    exec(compile(source, name, 'exec'), vars(module))\n"
    "module.main(order, 3)";

std::string order_line(const std::string& handler, const std::string& token,
                       const log::Settings& logging) {
  constexpr std::string_view kLevels[] = {"DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL"};
  JsonObjectBuilder files, order;
  for (const auto& [name, source] : embedded::callback_adapter) files.set(name, source);
  order.set("handler", handler).set("token", token).set("files", files);
  order.set("log_level", kLevels[static_cast<int>(logging.level)]);
  return order.set("log_json", logging.format == log::Format::json).take() + '\n';
}

Result<std::string> secret_token() {
  std::array<unsigned char, 24> bytes{};
  if (RAND_bytes(bytes.data(), bytes.size()) != 1) return fail("there are no random numbers");
  return to_base64({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

Result<pid_t> spawn_python(std::string python, std::string handler, int channel) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, channel, kChannelDescriptor);
  posix_spawn_file_actions_addclosefrom_np(&actions, kChannelDescriptor + 1);
  // In a group of its own, so that Ctrl-C leaves it to serve the drain.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  // The handler's name is there for ps to show.
  std::string options = "-uc";
  std::string program = kBootstrap;
  char* arguments[] = {python.data(), options.data(), program.data(), handler.data(), nullptr};
  pid_t pid = 0;
  const int error = posix_spawnp(&pid, python.c_str(), &actions, &attributes, arguments, environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error == 0) return pid;
  return fail(fmt::format("{} cannot be started (--callbacks-python): {}", python,
                          system_error_text(error)));
}

}  // namespace

Task<Result<std::unique_ptr<AdapterProcess>>> AdapterProcess::start(std::string python,
                                                                    std::string handler,
                                                                    log::Settings logging,
                                                                    Cancellation& stop) {
  auto token = secret_token();
  if (!token) co_return fail(token.error());
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
    co_return fail(system_error_text(errno));
  }
  http::Descriptor ours(ends[0]);
  http::Descriptor theirs(ends[1]);
  const std::string order = order_line(handler, *token, logging);
  if (send(ours.number(), order.data(), order.size(), MSG_DONTWAIT) != std::ssize(order)) {
    co_return fail("the adapter does not fit in a socket's buffer");
  }
  auto pid = spawn_python(std::move(python), std::move(handler), theirs.number());
  if (!pid) co_return fail(pid.error());
  std::unique_ptr<AdapterProcess> process(new AdapterProcess(*pid, std::move(ours)));

  auto greeting = co_await process->read_greeting(stop);
  if (!greeting) co_return fail(greeting.error());
  const JsonValue said(*greeting);
  const std::optional<int64_t> port = said["port"].integer();
  if (!port) co_return fail(said["error"].string().value_or("the adapter gave no port"));
  process->endpoint_ = {fmt::format("http://127.0.0.1:{}/", *port), std::move(*token), nullptr,
                        true};
  process->last_heartbeat_at_ = Clock::now();
  co_return process;
}

AdapterProcess::~AdapterProcess() {
  if (pid_ == 0) return;
  kill(-pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

Task<Result<std::string>> AdapterProcess::read_greeting(Cancellation& stop) {
  const TimePoint deadline = Clock::now() + kImportTimeout;
  std::string line;
  do {
    const Result<> running = has_exited() ? check({}) : Result<>();
    for (char c = 0;
         line.size() < kMaxGreetingBytes && recv(channel_.number(), &c, 1, MSG_DONTWAIT) == 1;) {
      if (c == '\n') co_return line;
      line += c;
    }
    if (!running) co_return fail(running.error());
  } while (Clock::now() < deadline && co_await sleep_for(kAdapterPollInterval, &stop));
  co_return fail("the handler took too long to import");
}

bool AdapterProcess::has_exited() {
  if (pid_ != 0 && waitpid(pid_, &exit_status_, WNOHANG) != 0) pid_ = 0;
  return pid_ == 0;
}

Result<> AdapterProcess::check(Duration timeout) {
  if (has_exited()) {
    return fail(WIFSIGNALED(exit_status_)
                    ? fmt::format("Python was ended by signal {}", WTERMSIG(exit_status_))
                    : fmt::format("Python exited with {}", WEXITSTATUS(exit_status_)));
  }
  std::array<char, 256> beats{};
  if (recv(channel_.number(), beats.data(), beats.size(), MSG_DONTWAIT) > 0) {
    last_heartbeat_at_ = Clock::now();
  }
  if (Clock::now() - last_heartbeat_at_ <= timeout) return {};
  return fail(fmt::format("the handler has been stuck for {:g} s", to_seconds(timeout)));
}

Task<> AdapterProcess::stop(TimePoint deadline) {
  shutdown(channel_.number(), SHUT_WR);
  while (!has_exited() && Clock::now() < deadline) co_await sleep_for(kAdapterPollInterval);
}

}  // namespace warmroute

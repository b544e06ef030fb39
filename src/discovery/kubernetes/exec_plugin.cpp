#include "discovery/kubernetes/exec_plugin.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <ctime>

#include "lib/base/base64.h"
#include "lib/base/file.h"
#include "lib/json/json_builder.h"

namespace warmroute::kubernetes {
namespace {

constexpr Duration kTimeLimit = std::chrono::seconds(30);
constexpr size_t kMaxOutputBytes = 1 << 20;
constexpr int kPollIntervalMs = 20;

std::string exec_info(const ClusterAccess& access) {
  JsonObjectBuilder info, spec, cluster;
  cluster.set("server", access.server).set("tls-server-name", access.tls.server_name);
  cluster.set("insecure-skip-tls-verify", !access.tls.verify_peer);
  cluster.set("certificate-authority-data", to_base64(access.tls.trusted_pem));
  spec.set("interactive", false);
  if (access.plugin->wants_cluster_info) spec.set("cluster", cluster);
  info.set("apiVersion", access.plugin->api_version).set("kind", "ExecCredential");
  return info.set("spec", spec).take();
}

std::vector<std::string> environment_for(const ClusterAccess& access) {
  std::vector<std::string> variables = access.plugin->environment;
  variables.push_back("KUBERNETES_EXEC_INFO=" + exec_info(access));
  for (char** entry = environ; *entry != nullptr; ++entry) {
    std::string_view inherited = *entry;
    std::string_view name = inherited.substr(0, inherited.find('=') + 1);
    auto sets_it = [name](const std::string& variable) { return variable.starts_with(name); };
    if (std::ranges::none_of(variables, sets_it)) variables.emplace_back(inherited);
  }
  return variables;
}

std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

// The child leads a process group, so that its own children can be ended with it. It shares our
// standard error, where plugins explain their failures.
Result<pid_t> spawn(std::vector<std::string> command, std::vector<std::string> environment,
                    int output) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  pid_t child = 0;
  int error = posix_spawnp(&child, command[0].c_str(), &actions, &attributes,
                           pointers_to(command).data(), pointers_to(environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) return fail("could not be started: " + system_error_text(error));
  return child;
}

// Appends what has been written. False once every writer has gone.
bool drain(int descriptor, std::string& output) {
  std::array<char, 4096> buffer{};
  ssize_t count = 0;
  while (output.size() <= kMaxOutputBytes &&
         (count = read(descriptor, buffer.data(), buffer.size())) > 0) {
    output.append(buffer.data(), static_cast<size_t>(count));
  }
  return count != 0;
}

Result<std::string> collect_output(pid_t child, int descriptor,
                                   const std::atomic<bool>& abandoned) {
  fcntl(descriptor, F_SETFL, O_NONBLOCK);
  TimePoint deadline = Clock::now() + kTimeLimit;
  std::string output;
  pollfd readable{descriptor, POLLIN, 0};
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    bool too_long = output.size() > kMaxOutputBytes;
    if (abandoned || too_long || Clock::now() > deadline) {
      kill(-child, SIGKILL);
      waitpid(child, &status, 0);
      return fail(too_long ? "printed too much" : "did not finish in time");
    }
    poll(&readable, 1, kPollIntervalMs);
    if (!drain(descriptor, output)) readable.fd = -1;
  }
  drain(descriptor, output);
  if (!WIFEXITED(status)) return fail(fmt::format("was ended by signal {}", WTERMSIG(status)));
  if (WEXITSTATUS(status) != 0) return fail(fmt::format("exited with {}", WEXITSTATUS(status)));
  return output;
}

Result<std::string> run_program(const ClusterAccess& access, const std::atomic<bool>& abandoned) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return fail("has no pipe: " + system_error_text(errno));
  auto child = spawn(access.plugin->command, environment_for(access), ends[1]);
  close(ends[1]);
  const std::string& hint = access.plugin->install_hint;
  Result<std::string> output = child ? collect_output(*child, ends[0], abandoned)
                                     : fail(child.error() + (hint.empty() ? "" : ". " + hint));
  close(ends[0]);
  return output;
}

// `timestamp` is RFC 3339.
std::optional<Duration> time_until(const std::string& timestamp) {
  std::tm fields{};
  const char* rest = strptime(timestamp.c_str(), "%Y-%m-%dT%H:%M:%S", &fields);
  if (rest == nullptr) return std::nullopt;
  while (*rest == '.' || (*rest >= '0' && *rest <= '9')) ++rest;
  if (strptime(rest, "%z", &fields) == nullptr) return std::nullopt;
  long zone_offset_s = fields.tm_gmtoff;
  double left_s = static_cast<double>(timegm(&fields) - zone_offset_s) - unix_seconds();
  constexpr double kLongestS = 24 * 3600;
  return from_seconds(std::clamp(left_s, 0.0, kLongestS));
}

}  // namespace

Result<std::optional<Duration>> run_exec_plugin(ClusterAccess& access,
                                                const std::atomic<bool>& abandoned) {
  auto failure = [&](std::string_view what) {
    return fail(fmt::format("the exec plugin {} {}", access.plugin->command[0], what));
  };
  auto output = run_program(access, abandoned);
  if (!output) return failure(output.error());
  auto credential = JsonView::parse(*output);
  if (!credential) return failure("did not print an ExecCredential in JSON");

  JsonValue status = (*credential)["status"];
  access.token = status["token"].string().value_or("");
  std::string certificate = status["clientCertificateData"].string().value_or("");
  if (!certificate.empty()) {
    access.tls.certificate_pem = std::move(certificate);
    access.tls.key_pem = status["clientKeyData"].string().value_or("");
  } else if (access.token.empty()) {
    return failure("printed neither a token nor a certificate");
  }
  return time_until(status["expirationTimestamp"].string().value_or(""));
}

}  // namespace warmroute::kubernetes

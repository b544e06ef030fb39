#include "discovery/kubernetes/kubeconfig.h"

#include <fmt/format.h>
#include <yaml-cpp/yaml.h>

#include <stdexcept>

#include "lib/base/file.h"
#include "lib/base/url.h"

namespace warmroute::kubernetes {
namespace {

// yaml-cpp reports by exception, so this file does too, as far as read_kubeconfig.
template <class T>
T or_throw(Result<T> result) {
  if (!result) throw std::runtime_error(result.error());
  return std::move(*result);
}

// A mapping, and the file that it is in.
struct Section {
  YAML::Node node;
  std::string file;

  bool has(const char* key) const { return node.IsMap() && node[key] && !node[key].IsNull(); }
  std::string text(const char* key) const { return has(key) ? node[key].as<std::string>() : ""; }
  bool is_on(const char* key) const { return has(key) && node[key].as<bool>(); }
  Section child(const char* key) const { return {has(key) ? node[key] : YAML::Node(), file}; }

  std::string path(const char* key) const {
    std::string written = text(key);
    return written.starts_with('/') ? written : file.substr(0, file.rfind('/') + 1) + written;
  }

  // From "<key>-data", or else from the file that `key` names.
  std::string pem(const std::string& key) const {
    std::string encoded = text((key + "-data").c_str());
    if (encoded.empty()) {
      return text(key.c_str()).empty() ? "" : or_throw(read_file(path(key.c_str())));
    }
    std::vector<unsigned char> bytes = YAML::DecodeBase64(encoded);
    if (bytes.empty()) throw std::runtime_error(key + "-data is not base64");
    return {bytes.begin(), bytes.end()};
  }

  void refuse(std::initializer_list<const char*> keys, std::string_view advice) const {
    for (const char* key : keys) {
      if (has(key)) throw std::runtime_error(fmt::format("{} is not supported: {}", key, advice));
    }
  }
};

// `kind` is "context", "cluster" or "user".
Section find_named(const std::vector<Section>& files, const std::string& kind,
                   const std::string& name) {
  for (const Section& file : files) {
    for (const YAML::Node& node : file.child((kind + "s").c_str()).node) {
      Section entry{node, file.file};
      if (entry.text("name") == name) return entry.child(kind.c_str());
    }
  }
  throw std::runtime_error(fmt::format("no {} is named '{}'", kind, name));
}

Section current_context(const std::vector<Section>& files) {
  for (const Section& file : files) {
    std::string name = file.text("current-context");
    if (!name.empty()) return find_named(files, "context", name);
  }
  throw std::runtime_error("current-context is not set");
}

void read_cluster(const Section& cluster, ClusterAccess& access) {
  cluster.refuse({"proxy-url"}, "reach the server directly, or through `kubectl proxy`");
  access.server = cluster.text("server");
  while (access.server.ends_with('/')) access.server.pop_back();
  if (auto url = Url::parse(access.server); !url) {
    throw std::runtime_error("bad server: " + url.error());
  }
  access.tls.trusted_pem = cluster.pem("certificate-authority");
  access.tls.verify_peer = !cluster.is_on("insecure-skip-tls-verify");
  access.tls.server_name = cluster.text("tls-server-name");
}

ExecPlugin read_plugin(const Section& exec) {
  std::string program = exec.text("command");
  if (program.empty()) throw std::runtime_error("exec has no command");
  if (exec.text("interactiveMode") == "Always") {
    throw std::runtime_error(fmt::format("the exec plugin {} needs a terminal", program));
  }
  ExecPlugin plugin;
  plugin.api_version = exec.text("apiVersion");
  plugin.wants_cluster_info = exec.is_on("provideClusterInfo");
  plugin.install_hint = exec.text("installHint");
  plugin.command = {program.find('/') == std::string::npos ? program : exec.path("command")};
  for (const YAML::Node& word : exec.child("args").node) {
    plugin.command.push_back(word.as<std::string>());
  }
  for (const YAML::Node& node : exec.child("env").node) {
    Section variable{node, exec.file};
    plugin.environment.push_back(variable.text("name") + "=" + variable.text("value"));
  }
  return plugin;
}

void read_user(const Section& user, ClusterAccess& access) {
  user.refuse({"auth-provider", "username", "as"},
              "use a token, a client certificate or an exec plugin");
  access.tls.certificate_pem = user.pem("client-certificate");
  access.tls.key_pem = user.pem("client-key");
  access.token = user.text("tokenFile").empty() ? user.text("token")
                                                : or_throw(read_token(user.path("tokenFile")));
  if (access.token.empty() && user.has("exec")) access.plugin = read_plugin(user.child("exec"));
}

// As in kubectl, credentials never cross a network in clear.
bool may_get_credentials(const std::string& server) {
  Url url = or_throw(Url::parse(server));
  return url.tls || url.host == "localhost" || url.host == "127.0.0.1" || url.host == "::1";
}

}  // namespace

Result<ClusterAccess> read_kubeconfig(const std::vector<std::string>& paths) {
  std::string suspects;
  try {
    std::vector<Section> files;
    for (const std::string& path : paths) {
      suspects = path;
      files.push_back({YAML::Load(or_throw(read_file(path))), path});
    }
    suspects = fmt::to_string(fmt::join(paths, ":"));

    Section context = current_context(files);
    ClusterAccess access;
    read_cluster(find_named(files, "cluster", context.text("cluster")), access);
    if (std::string user = context.text("user");
        !user.empty() && may_get_credentials(access.server)) {
      read_user(find_named(files, "user", user), access);
    }
    return access;
  } catch (const std::runtime_error& error) {
    return fail(fmt::format("kubeconfig {}: {}", suspects, error.what()));
  }
}

}  // namespace warmroute::kubernetes

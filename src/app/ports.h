#pragma once

#include <optional>
#include <vector>

#include "app/certificates.h"
#include "app/serving_loops.h"
#include "server/picker/picker.h"

namespace warmroute {

// The router's listening sockets, and what each of them serves.
class Ports {
 public:
  static Result<Ports> open(const Settings& settings);

  uint16_t http_port() const { return http_->port(); }
  // The arguments, and this, must outlive the result.
  std::vector<ServingLoops::Port> services(const Picker::Dispatch& dispatch, Picker& picker,
                                           const Certificates& certificates) const;
  void log(const std::string& host, const Certificates& certificates) const;

 private:
  std::optional<http::Listener> http_;
  std::optional<http::Listener> grpc_;
  std::optional<http::Listener> health_;
  std::optional<http::Listener> metrics_;
};

}  // namespace warmroute

#pragma once

#include <string>
#include <string_view>

#include "fleet/traits.h"
#include "lib/json/json_view.h"

namespace warmroute::kubernetes {

// The little that discovery keeps of a Pod, a Service or a service's endpoints.
struct Object {
  std::string name;
  std::string uid;
  std::string version;
  std::string created_at;  // RFC 3339 in UTC, so it sorts as text
  bool ready = false;
  std::string ip;            // pods only
  std::string label;         // the `model` label of a pod, or of a service's selector
  Role role = Role::none;    // likewise, by `llm-d.ai/role`
  std::string active_ports;  // of a pod, with commas: the only ones of its pool's that it serves
  std::string labels;        // these two are of a custom resource, as JSON
  std::string spec;
  std::string service;  // of an EndpointSlice

  // The name of the pod or service that it tells of.
  const std::string& subject() const { return service.empty() ? name : service; }

  bool operator==(const Object&) const = default;
};

struct Resource {
  std::string_view plural;
  Object (*read)(JsonValue object);
  std::string_view api = "/api/v1";
  const Resource* successor = nullptr;  // for a cluster that does not let the router list this one
  bool is_optional = false;  // a cluster that lacks it, or does not let it be listed, has none
};

// A pod is ready when it has an IP, all its containers are ready, and it is neither terminating
// nor marked unready. The mark matters on a lost node, where no kubelet updates the containers.
extern const Resource kPods;
// A service is ready unless it is terminating.
extern const Resource kServices;
// Ready with at least one ready address. Its successor is EndpointSlices.
extern const Resource kEndpoints;

// For a custom resource.
Object read_with_spec(JsonValue resource);

// "status 403: ...", with the message of the Status object in `body` if it is one.
std::string describe_status(int64_t code, std::string_view body);

}  // namespace warmroute::kubernetes

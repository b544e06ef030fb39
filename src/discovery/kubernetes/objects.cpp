#include "discovery/kubernetes/objects.h"

#include <fmt/core.h>

namespace warmroute::kubernetes {
namespace {

std::string text_of(JsonValue value) { return value.string().value_or(""); }

// llm-d's other values, such as "both", are for engines that serve whole requests.
void read_labels(JsonValue labels, Object& object) {
  const JsonValue role = labels["llm-d.ai/role"];
  object.label = text_of(labels["model"]);
  object.role = role.equals("decode") ? Role::decode : Role::none;
  if (role.equals("prefill") || role.equals("encode-prefill")) object.role = Role::prefill;
}

// One pass, since managedFields often makes the metadata most of the object.
Object read_metadata(JsonValue metadata) {
  Object object;
  object.ready = true;
  for (const auto& [key, value] : metadata.members()) {
    if (key.equals("name")) object.name = text_of(value);
    if (key.equals("uid")) object.uid = text_of(value);
    if (key.equals("resourceVersion")) object.version = text_of(value);
    if (key.equals("creationTimestamp")) object.created_at = text_of(value);
    if (key.equals("labels")) read_labels(value, object);
    if (key.equals("annotations")) {
      const JsonValue ports = value["llm-d.ai/active-ports"];
      object.active_ports =
          text_of(ports ? ports : value["inference.networking.k8s.io/active-ports"]);
    }
    if (key.equals("deletionTimestamp")) object.ready = value.is_null();
  }
  return object;
}

bool all_containers_ready(JsonValue statuses) {
  for (JsonValue container : statuses.elements()) {
    if (container["ready"].boolean() != true) return false;
  }
  return !statuses.elements().empty();
}

bool is_marked_unready(JsonValue conditions) {
  for (JsonValue condition : conditions.elements()) {
    if (condition["type"].equals("Ready")) return !condition["status"].equals("True");
  }
  return false;
}

Object read_pod(JsonValue pod) {
  Object object = read_metadata(pod["metadata"]);
  JsonValue status = pod["status"];
  JsonValue phase = status["phase"];
  object.ip = text_of(status["podIP"]);
  object.ready = object.ready && !object.ip.empty() && !phase.equals("Failed") &&
                 !phase.equals("Succeeded") && all_containers_ready(status["containerStatuses"]) &&
                 !is_marked_unready(status["conditions"]);
  return object;
}

Object read_service(JsonValue service) {
  Object object = read_metadata(service["metadata"]);
  read_labels(service["spec"]["selector"], object);
  return object;
}

Object read_endpoints(JsonValue endpoints) {
  Object object = read_metadata(endpoints["metadata"]);
  object.ready = false;
  for (JsonValue subset : endpoints["subsets"].elements()) {
    object.ready |= !subset["addresses"].elements().empty();
  }
  return object;
}

Object read_endpoint_slice(JsonValue slice) {
  Object object = read_metadata(slice["metadata"]);
  object.service = text_of(slice["metadata"]["labels"]["kubernetes.io/service-name"]);
  object.ready = false;
  for (JsonValue endpoint : slice["endpoints"].elements()) {
    object.ready |= endpoint["conditions"]["ready"].boolean().value_or(true);
  }
  return object;
}

const Resource kEndpointSlices{"endpointslices", read_endpoint_slice, "/apis/discovery.k8s.io/v1"};

}  // namespace

const Resource kPods{"pods", read_pod};
const Resource kServices{"services", read_service};
const Resource kEndpoints{
    .plural = "endpoints", .read = read_endpoints, .successor = &kEndpointSlices};

Object read_with_spec(JsonValue resource) {
  Object object = read_metadata(resource["metadata"]);
  object.labels = resource["metadata"]["labels"].raw();
  object.spec = resource["spec"].raw();
  return object;
}

std::string describe_status(int64_t code, std::string_view body) {
  constexpr size_t kMaxMessageBytes = 500;
  auto status = JsonView::parse(body);
  std::string message = status ? text_of((*status)["message"]).substr(0, kMaxMessageBytes) : "";
  return fmt::format("status {}{}{}", code, message.empty() ? "" : ": ", message);
}

}  // namespace warmroute::kubernetes

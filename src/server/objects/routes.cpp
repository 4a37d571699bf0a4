#include "server/objects/routes.hpp"

namespace sortie {

namespace {

Uploader sender_of(const Call& call) {
  return uploader_of(call).value_or(Uploader{call.caller.owner.project});
}

}  // namespace

std::optional<Uploader> uploader_of(const Call& call) {
  const auto lease = call.caller.runner ? call.caller.runner->attempt.str() : call.text("lease");
  if (!lease) return std::nullopt;
  if (lease->empty() || lease->size() > 64)
    throw Error{Code::invalid, "the parameter 'lease' has 1 to 64 bytes"};
  return Uploader{call.caller.owner.project, *lease, call.caller.runner.has_value()};
}

void add_object_routes(Routes& routes, Store& store) {
  routes.push_back({.method = "POST",
                    .path = "/objects/missing",
                    .name = "findMissingObjects",
                    .summary = "Which of these objects the caller's project does not hold",
                    .access = Access::both,
                    .parameters = {lease_parameter},
                    .takes = json_of<api::Digests>(),
                    .gives = {json_of<api::Digests>()},
                    .handle = [&store](const Call& call) {
                      const auto asked = call.json<api::Digests>().digests;
                      return json_reply(api::Digests{store.missing(sender_of(call), asked)});
                    }});
  routes.push_back({.method = "POST",
                    .path = "/objects",
                    .name = "uploadObjects",
                    .summary = "Store a pack of objects, each after those that it refers to",
                    .access = Access::both,
                    .parameters = {lease_parameter},
                    .takes = Content{api::pack_type},
                    .body_limit = 16 * MiB,
                    .statuses = {204},
                    .handle = [&store](const Call& call) {
                      store.put(sender_of(call), call.body);
                      return http::Reply{204};
                    }});
}

}  // namespace sortie

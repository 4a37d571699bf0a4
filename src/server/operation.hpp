#pragma once

#include "api/asset_wire.hpp"
#include "server/route.hpp"

namespace sortie {

// Runs `work` on a thread of its own, and replies with its events as lines of JSON. A client that
// leaves cancels it, at its next call of the Tell.
http::Reply lines_reply(std::function<std::string(const Tell&)> work,
                        std::string_view type = api::lines_type);

template <class Work>
http::Reply operation_reply(Work work) {
  return lines_reply([work = std::move(work)](const Tell& tell) {
    return to_json(api::Event<decltype(work(tell))>{.result = work(tell)});
  });
}

template <class Result>
Content events_of() {
  return json_of<api::Event<Result>>(api::lines_type);
}

}  // namespace sortie

#pragma once

#include <optional>
#include <string_view>
#include <thread>
#include <vector>

#include "cloud/web.hpp"
#include "db/outbox.hpp"
#include "server/jobs/context.hpp"

namespace sortie {

// Delivers the outbox, at least once. What fails is tried again for about four hours, and then
// noted in its job.
class Courier {
 public:
  // `bell` rings when there is a new letter.
  Courier(const JobContext& jobs, const Bell& bell);
  ~Courier();

 private:
  // Returns how soon the next is due, if there is one.
  std::optional<Duration> deliver_next();
  void deliver(const db::Letter& letter) const;

  const JobContext& jobs_;
  const Bell& bell_;
  std::jthread thread_;
};

// What the job's `notify` asks for, to tell of an event: "ended" or "warned".
std::vector<db::Letter> letters_about(db::Session& session, const db::JobRow& job,
                                      std::string_view event, const Reason& reason);

// Throws unless the server may, and can, notify as the job asks.
void check_notify(db::Session& session, const TeamSettings& team, UserId user, const JobSpec& spec);

}  // namespace sortie

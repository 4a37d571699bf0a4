#pragma once

#include <optional>
#include <string>

#include "base/clock.hpp"
#include "core/ids.hpp"
#include "db/database.hpp"

namespace sortie::db {

// Mails and webhooks, until they are delivered or given up.
struct Letter {
  int64_t id = 0;
  std::string target;  // a mail address, or a URL
  std::string subject, body;
  std::optional<ProjectId> project;  // whose key signs a webhook
  std::optional<JobId> job;
  int64_t tries = 0;
  TimePoint due;
};

void insert_letter(Transaction& transaction, const Letter& letter);
// The one that is due first.
std::optional<Letter> next_letter(Session& session);
// With all others that are due to the same target, so that one that does not answer holds up nobody
// else.
void postpone_letter(Transaction& transaction, const Letter& letter, TimePoint due);
void delete_letter(Transaction& transaction, int64_t id);

}  // namespace sortie::db

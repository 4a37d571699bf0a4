#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/account.hpp"
#include "db/database.hpp"

namespace sortie::db {

void save_drain(Transaction& transaction, const Drain& drain);
// Without a device, also those of the pool's devices.
void delete_drain(Transaction& transaction, const std::string& pool,
                  const std::optional<std::string>& device);
std::vector<Drain> all_drains(Session& session);

}  // namespace sortie::db

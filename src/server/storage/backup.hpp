#pragma once

#include "api/home.hpp"
#include "core/upkeep.hpp"
#include "db/identity.hpp"
#include "server/settings/config.hpp"
#include "store/store.hpp"

namespace sortie {

struct BackupSource {
  const api::Home& home;
  const Config& config;
  const db::Identity& identity;
  Store& store;
  std::string bulk_folder;
};

// Makes `folder` a home of its own, as of one moment: the database, the packs, the logs, and the
// settings less those that name a place of the original. An earlier backup of this server there is
// brought up to date, and stays usable until the new one is whole. No garbage is collected
// meanwhile.
Backup write_backup(const BackupSource& source, const std::string& folder, const Tell& tell);

// Throws for the home that a backup left when it was cut off.
void refuse_unfinished_backup(const api::Home& home);

// For `server start --adopt`. Throws unless this home is a backup whose original has no server.
void adopt_original(const api::Home& home, db::Database& database, const db::Identity& identity);

}  // namespace sortie

#pragma once

#include "api/home.hpp"
#include "db/identity.hpp"
#include "server/settings/config.hpp"
#include "store/blobs.hpp"

namespace sortie {

// Where a server's bulk data lies.
struct BulkPlace {
  std::string folder;  // of logs and of the local pools' files; the home, where the packs are in S3
  std::string shown;   // the folder, or the address in S3
  std::unique_ptr<Blobs> packs;
  std::function<void()> confirm;  // for the store, where the packs have not been looked at yet
};

// Refuses a place that is not the one that the database speaks of, as when `store` was changed and
// the files were not moved, or a disk is not mounted.
BulkPlace open_bulk_place(const api::Home& home, const Config& config, db::Database& database,
                          const db::Identity& identity);

// Leaves the marker by which open_bulk_place() knows the packs.
void mark_packs(Blobs& packs, const std::string& store_id);

}  // namespace sortie

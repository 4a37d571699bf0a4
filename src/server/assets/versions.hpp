#pragma once

#include "api/asset_wire.hpp"
#include "cloud/s3_settings.hpp"
#include "db/assets.hpp"
#include "server/settings/team.hpp"
#include "store/store.hpp"

namespace sortie {

// What the code for datasets and models works with. It all outlives every request.
struct AssetContext {
  db::Database& database;
  Store& store;
  const TeamSettings& team;
  Limits limits;
  cloud::S3Settings s3;
  std::function<void(Bytes)> note_garbage;
};

// Makes a version of the content, unless the latest has the same. Either all of it is there
// afterwards, or nothing has changed.
api::AddedVersion add_version(const AssetContext& assets, Owner owner, const db::AssetName& name,
                              const api::NewVersion& request, const Uploader& uploader);

// Throws Code::conflict while a job that takes it has not ended.
void remove_version(db::Transaction& transaction, const db::VersionRow& row);

void validate_description(const std::optional<std::string>& description);

}  // namespace sortie

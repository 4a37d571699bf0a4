#pragma once

#include "core/asset.hpp"
#include "db/database.hpp"

namespace sortie::db {

struct AssetName {
  ProjectId project;
  AssetKind kind;
  std::string name;
};

struct VersionRow {
  int64_t id = 0;
  ProjectId project;
  Version version;
};

// Gives it that number, or else the next of its name, which is returned.
int64_t insert_version(Transaction& transaction, Owner owner, const Version& version,
                       std::optional<int64_t> number = {});
void save_description(Transaction& transaction, int64_t id, const std::string& description);
// With the last version the name goes, and with the last thing made by a removed job, its recipe.
void delete_version(Transaction& transaction, const VersionRow& row);

// These two and the next follow a link, for as long as its project is public: the row then has that
// project, and the link's name. The latest one without a number.
std::optional<VersionRow> find_version(Session& session, const AssetName& name,
                                       std::optional<int64_t> number);
// The newest first.
std::vector<VersionRow> versions_of(Session& session, const AssetName& name);
// From that name on, in byte order.
Strings asset_names(Session& session, ProjectId project, AssetKind kind, const std::string& from,
                    int64_t limit);
std::vector<AssetName> all_assets(Session& session);

void record_input(Transaction& transaction, JobId job, int64_t version);
// A job that takes the version and has not ended.
std::optional<JobId> active_user_of(Session& session, int64_t version);
// Whether a job that took it has made a dataset or model.
bool is_ancestor(Session& session, int64_t version);

// Of the job's input that has this content.
std::optional<ProjectId> project_of_input(Session& session, JobId job, const Digest& snapshot);
// The different contents that a user has added.
int64_t count_contents(Session& session, UserId user, AssetKind kind);

void save_link(Transaction& transaction, const AssetName& name, const AssetName& source);
// False if there was none.
bool delete_link(Transaction& transaction, const AssetName& name);
void copy_links(Transaction& transaction, ProjectId from, ProjectId to);
std::optional<AssetName> find_link(Session& session, const AssetName& name);

}  // namespace sortie::db

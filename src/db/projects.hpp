#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "core/account.hpp"
#include "db/database.hpp"

namespace sortie::db {

// Projects, their members and their secrets.

// Throws Code::conflict if a user or a project has it.
void require_free_name(Session& session, const std::string& name);

// Its creator becomes its owner.
ProjectId insert_project(Transaction& transaction, const Project& project);
void save_project(Transaction& transaction, const Project& project);
// With its members, secrets and links. Its row stays, without a name, for the ledger's sake.
void delete_project(Transaction& transaction, ProjectId id);

Project get_project(Session& session, ProjectId id);
std::optional<Project> find_project(Session& session, const std::string& name);
// By name, from that one on.
std::vector<Project> list_projects(Session& session, const std::string& from = {});

// Without a role they are no member any more.
void save_member(Transaction& transaction, ProjectId project, UserId user,
                 std::optional<Role> role);
// By the user's name.
std::vector<std::pair<std::string, Role>> members_of(Session& session, ProjectId project);
// Everyone may view a public project.
std::optional<Role> role_in(Session& session, ProjectId project, UserId user);

// What its packs and its repository take.
Bytes storage_of(Session& session, ProjectId project);
// That of the projects that they created, and their cache.
Bytes storage_of(Session& session, UserId user);
void save_repository_size(Transaction& transaction, ProjectId project, Bytes size);
int64_t count_public_projects(Session& session, UserId creator);

void save_secret(Transaction& transaction, ProjectId project, const Secret& secret,
                 const std::string& sealed);
// False if there was none.
bool delete_secret(Transaction& transaction, ProjectId project, const std::string& name);
std::optional<std::string> sealed_secret(Session& session, ProjectId project,
                                         const std::string& name);
std::vector<Secret> secrets_of(Session& session, ProjectId project);

}  // namespace sortie::db

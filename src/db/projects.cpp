#include "db/projects.hpp"

#include <fmt/format.h>

#include "base/json.hpp"
#include "db/session.hpp"

namespace sortie::db {

#define SELECT_PROJECTS                                                                           \
  "SELECT id, name, description, public, personal, creator, forked_from, quota, created_at FROM " \
  "projects "

namespace {

Project read_project(const Query& query) {
  return {{query.integer(0)},    query.text(1),
          query.text(2),         query.integer(3) != 0,
          query.integer(4) != 0, {query.integer(5)},
          query.maybe_text(6),   from_json<Quota>(query.text(7)),
          query.time(8)};
}

}  // namespace

void require_free_name(Session& session, const std::string& name) {
  if (find_project(session, name))
    throw Error{Code::conflict,
                fmt::format("a user or a project is called {} already", quote(name))}
        .hint("take another name");
}

ProjectId insert_project(Transaction& transaction, const Project& project) {
  require_free_name(transaction, project.name);
  Project added = project;
  added.id = {insert(transaction,
                     "INSERT INTO projects (name, personal, creator, forked_from, created_at) "
                     "VALUES (?, ?, ?, ?, ?)",
                     project.name, int64_t{project.personal}, project.creator, project.forked_from,
                     project.created_at)};
  save_project(transaction, added);
  save_member(transaction, added.id, project.creator, Role::owner);
  return added.id;
}

void save_project(Transaction& transaction, const Project& project) {
  execute(transaction, "UPDATE projects SET description = ?, public = ?, quota = ? WHERE id = ?",
          project.description, int64_t{project.is_public}, to_json(project.quota), project.id);
}

void delete_project(Transaction& transaction, ProjectId id) {
  execute(transaction, "DELETE FROM members WHERE project = ?", id);
  execute(transaction, "DELETE FROM secrets WHERE project = ?", id);
  execute(transaction, "DELETE FROM links WHERE project = ?1 OR source = ?1", id);
  execute(transaction,
          "UPDATE projects SET name = name || '#' || id, removed = 1, public = 0, repository = 0 "
          "WHERE id = ? AND NOT removed",
          id);
}

Project get_project(Session& session, ProjectId id) {
  Query query{session, SELECT_PROJECTS "WHERE id = ? AND NOT removed", id};
  if (!query.step()) throw Error{Code::not_found, "the project has been removed"};
  return read_project(query);
}

std::optional<Project> find_project(Session& session, const std::string& name) {
  Query query{session, SELECT_PROJECTS "WHERE name = ? AND NOT removed", name};
  return query.step() ? std::optional{read_project(query)} : std::nullopt;
}

std::vector<Project> list_projects(Session& session, const std::string& from) {
  std::vector<Project> projects;
  for (Query query{session, SELECT_PROJECTS "WHERE name >= ? AND NOT removed ORDER BY name", from};
       query.step();)
    projects.push_back(read_project(query));
  return projects;
}

void save_member(Transaction& transaction, ProjectId project, UserId user,
                 std::optional<Role> role) {
  if (!role)
    return execute(transaction, "DELETE FROM members WHERE project = ? AND user = ?", project,
                   user);
  execute(transaction, "INSERT OR REPLACE INTO members VALUES (?, ?, ?)", project, user,
          static_cast<int64_t>(*role));
}

std::vector<std::pair<std::string, Role>> members_of(Session& session, ProjectId project) {
  std::vector<std::pair<std::string, Role>> members;
  Query query{session,
              "SELECT name, role FROM members JOIN users ON id = user WHERE members.project = ? "
              "ORDER BY name",
              project};
  while (query.step()) members.emplace_back(query.text(0), static_cast<Role>(query.integer(1)));
  return members;
}

std::optional<Role> role_in(Session& session, ProjectId project, UserId user) {
  const auto role =
      query_integer(session,
                    "SELECT coalesce((SELECT role FROM members WHERE project = ?1 AND user = ?2), "
                    "(SELECT 0 FROM projects WHERE id = ?1 AND public))",
                    project, user);
  return role ? std::optional{static_cast<Role>(*role)} : std::nullopt;
}

Bytes storage_of(Session& session, ProjectId project) {
  return {query_integer(session, "SELECT stored + repository FROM projects WHERE id = ?", project)
              .value_or(0)};
}

Bytes storage_of(Session& session, UserId user) {
  return {query_integer(session,
                        "SELECT cache + (SELECT total(stored + repository) FROM projects WHERE "
                        "creator = ?1 AND NOT removed) FROM users WHERE id = ?1",
                        user)
              .value_or(0)};
}

void save_repository_size(Transaction& transaction, ProjectId project, Bytes size) {
  execute(transaction, "UPDATE projects SET repository = ? WHERE id = ?", size, project);
}

int64_t count_public_projects(Session& session, UserId creator) {
  return query_integer(
             session,
             "SELECT count(*) FROM projects WHERE creator = ? AND public AND forked_from IS NULL",
             creator)
      .value_or(0);
}

void save_secret(Transaction& transaction, ProjectId project, const Secret& secret,
                 const std::string& sealed) {
  execute(transaction, "INSERT OR REPLACE INTO secrets VALUES (?, ?, ?, ?, ?)", project,
          secret.name, sealed, secret.user, secret.updated_at);
}

bool delete_secret(Transaction& transaction, ProjectId project, const std::string& name) {
  return query_integer(transaction,
                       "DELETE FROM secrets WHERE project = ? AND name = ? RETURNING 1", project,
                       name)
      .has_value();
}

std::optional<std::string> sealed_secret(Session& session, ProjectId project,
                                         const std::string& name) {
  Query query{session, "SELECT sealed FROM secrets WHERE project = ? AND name = ?", project, name};
  return query.step() ? query.maybe_text(0) : std::nullopt;
}

std::vector<Secret> secrets_of(Session& session, ProjectId project) {
  std::vector<Secret> secrets;
  Query query{session, "SELECT name, user, updated_at FROM secrets WHERE project = ? ORDER BY name",
              project};
  while (query.step()) secrets.push_back({query.text(0), query.text(1), query.time(2)});
  return secrets;
}

}  // namespace sortie::db

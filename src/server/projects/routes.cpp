#include "server/projects/routes.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "db/accounts.hpp"
#include "db/projects.hpp"
#include "server/accounts/gate.hpp"
#include "server/accounts/quotas.hpp"
#include "server/accounts/routes.hpp"
#include "server/credits/billing.hpp"
#include "server/operation.hpp"
#include "server/projects/contents.hpp"

namespace sortie {
namespace {

constexpr int64_t most_projects = 200, most_secrets = 200;

api::ProjectDetail describe_project(db::Session& session, const JobContext& jobs,
                                    const Caller& caller, const Project& project) {
  return {project,
          role_of(session, caller, project.id).value_or(Role::viewer),
          db::members_of(session, project.id),
          settle_quota(project.quota, jobs.team.project_quota),
          db::storage_of(session, project.id),
          fmt::format("/git/{}.git", project.name)};
}

api::ProjectDetail shown(const JobContext& jobs, const Caller& caller, ProjectId id) {
  auto detail = jobs.database.read([&](db::Session& session) {
    return describe_project(session, jobs, caller, db::get_project(session, id));
  });
  if (detail.role >= Role::member && !jobs.team.webhook_hosts.empty())
    detail.webhook_key = jobs.vault.webhook_key(id);
  return detail;
}

// It is rewarded by how many the creator has, so that removing one and making another earns
// nothing.
void apply(db::Transaction& change, const JobContext& jobs, Project project,
           const api::ProjectUpdate& update) {
  if (update.description && update.description->size() > 4 * KiB)
    throw Error{Code::too_large, "the description is longer than 4 KiB"};
  project.description = update.description.value_or(project.description);
  const bool opens =
      !std::exchange(project.is_public, update.is_public.value_or(project.is_public)) &&
      project.is_public;
  db::save_project(change, project);
  if (opens && !project.forked_from)
    reward(change, jobs.team, project.creator, Deed::public_project,
           std::to_string(db::count_public_projects(change, project.creator)));
}

ProjectId make_project(const JobContext& jobs, const Caller& caller, const api::NewProject& request,
                       const std::optional<std::string>& original) {
  validate_account_name(request.name);
  Project project{.name = request.name,
                  .creator = caller.owner.user,
                  .forked_from = original,
                  .created_at = now()};
  jobs.database.write([&](db::Transaction& change) {
    if (!caller.admin && std::ranges::count(db::list_projects(change), project.creator,
                                            &Project::creator) >= most_projects)
      throw Error{Code::over_quota, fmt::format("a user has at most {} projects", most_projects)}
          .hint("remove some");
    project.id = db::insert_project(change, project);
    apply(change, jobs, project, request);
  });
  return project.id;
}

http::Reply create(const JobContext& jobs, const Call& call) {
  const auto request = call.json<api::NewProject>();
  call.note = "project=" + request.name;
  return json_reply(
      shown(jobs, call.caller, make_project(jobs, call.caller, request, std::nullopt)), 201);
}

http::Reply list(const JobContext& jobs, const Call& call) {
  const int64_t limit = call.integer("limit", 1, 1000).value_or(100);
  return json_reply(jobs.database.read([&](db::Session& session) {
    api::ProjectPage page;
    for (const Project& project : db::list_projects(session, call.text("cursor").value_or(""))) {
      if (page.next || !role_of(session, call.caller, project.id)) continue;
      std::ssize(page.projects) == limit
          ? void(page.next = project.name)
          : page.projects.push_back(describe_project(session, jobs, call.caller, project));
    }
    return page;
  }));
}

http::Reply show(const JobContext& jobs, const Call& call) {
  return json_reply(shown(jobs, call.caller, call.caller.owner.project));
}

http::Reply update(const JobContext& jobs, const Call& call) {
  const auto request = call.json<api::ProjectUpdate>();
  if (request.is_public) call.note = *request.is_public ? "public" : "private";
  jobs.database.write([&](db::Transaction& change) {
    apply(change, jobs, db::get_project(change, call.caller.owner.project), request);
  });
  return show(jobs, call);
}

http::Reply remove(const JobContext& jobs, const Call& call) {
  if (shown(jobs, call.caller, call.caller.owner.project).personal)
    throw Error{Code::conflict, "a personal project stays as long as its user"};
  remove_project(jobs, call.caller.owner.project);
  return {204};
}

http::Reply fork(const JobContext& jobs, const Call& call) {
  const Project original = shown(jobs, call.caller, call.caller.owner.project);
  auto request = call.json<api::NewProject>();
  if (request.name.empty())
    request.name = jobs.database.read([&](db::Session& session) {
      return db::get_user(session, call.caller.owner.user).name;
    }) + "-" + original.name;
  if (!request.description) request.description = original.description;
  call.note = "to=" + request.name;
  return operation_reply([&jobs, original, request, caller = call.caller](const Tell& tell) {
    const Owner owner{caller.owner.user, make_project(jobs, caller, request, original.name)};
    try {
      copy_contents(jobs, original, owner, tell);
    } catch (const Error&) {
      remove_project(jobs, owner.project);
      throw;
    }
    if (original.creator != owner.user)
      jobs.database.write([&](db::Transaction& change) {
        reward(change, jobs.team, owner.user, Deed::fork, std::to_string(original.creator.count));
      });
    return shown(jobs, caller, owner.project);
  });
}

void change_member(const JobContext& jobs, const Call& call, std::optional<Role> role) {
  jobs.lifecycle.step([&](Lifecycle::Step& step) {
    db::Transaction& change = step.transaction();
    const Project project = db::get_project(change, call.caller.owner.project);
    const User user = db::get_user(change, call.parameters.at("user"));
    if (user.project == project.id && role != Role::owner)
      throw Error{Code::conflict, "a user stays the owner of their personal project"};
    db::save_member(change, project.id, user.id, role);
    if (std::ranges::count(db::members_of(change, project.id), Role::owner,
                           &std::pair<std::string, Role>::second) == 0)
      throw Error{Code::conflict, "the project would have no owner"}.hint(
          "make someone else an owner first");
    for (const JobId id :
         role >= Role::member || user.admin
             ? std::vector<JobId>{}
             : db::search_jobs(change, {.active = true, .user = user.id, .project = project.id})) {
      db::JobRow job = db::get_job(change, id);
      step.stop(job,
                Reason{"membership_ended",
                       "it was stopped, since its user is no longer a member of its project", ""});
    }
  });
}

http::Reply set_member(const JobContext& jobs, const Call& call) {
  const Role role = call.json<api::Membership>().role;
  call.note = fmt::format("role={}", name_of(role));
  change_member(jobs, call, role);
  return {204};
}

http::Reply remove_member(const JobContext& jobs, const Call& call) {
  change_member(jobs, call, std::nullopt);
  return {204};
}

http::Reply list_secrets(const JobContext& jobs, const Call& call) {
  return json_reply(api::SecretList{jobs.database.read(
      [&](db::Session& session) { return db::secrets_of(session, call.caller.owner.project); })});
}

http::Reply set_secret(const JobContext& jobs, const Call& call) {
  const ProjectId project = call.caller.owner.project;
  const std::string &name = call.parameters.at("secret"),
                    value = call.json<api::SecretValue>().value;
  validate_secret_name(name);
  if (trim(value).empty() || value.size() > 64 * KiB || value.find('\0') != std::string::npos)
    throw Error{Code::invalid, "a secret has up to 64 KiB, is not blank, and has no NUL byte"};
  const std::string sealed = jobs.vault.seal(project, name, value);
  Secret secret;
  jobs.database.write([&](db::Transaction& change) {
    secret = {name, db::get_user(change, call.caller.owner.user).name, now()};
    db::save_secret(change, project, secret, sealed);
    if (std::ssize(db::secrets_of(change, project)) > most_secrets)
      throw Error{Code::over_quota, fmt::format("a project has at most {} secrets", most_secrets)};
  });
  return json_reply(secret);
}

http::Reply remove_secret(const JobContext& jobs, const Call& call) {
  const std::string& name = call.parameters.at("secret");
  jobs.database.write([&](db::Transaction& change) {
    if (!db::delete_secret(change, call.caller.owner.project, name))
      throw Error{Code::not_found, fmt::format("the project has no secret {}", quote(name))}.hint(
          "'sortie secret ls' lists them");
  });
  return {204};
}

}  // namespace

void add_project_routes(Routes& routes, const JobContext& jobs) {
  const auto add = route_adder(routes, jobs);
  const std::vector gives{json_of<api::ProjectDetail>()};
  add(list, {.method = "GET",
             .path = "/projects",
             .name = "listProjects",
             .summary = "The projects that the caller may see, by name",
             .parameters = {limit_parameter, cursor_parameter},
             .gives = {json_of<api::ProjectPage>()}});
  add(create, {.method = "POST",
               .path = "/projects",
               .name = "createProject",
               .summary = "Make a project, which the caller owns",
               .takes = json_of<api::NewProject>(),
               .statuses = {201},
               .gives = gives});
  add(show, {.method = "GET",
             .path = "/projects/{project}",
             .name = "getProject",
             .summary = "Show a project",
             .gives = gives});
  add(update, {.method = "PATCH",
               .path = "/projects/{project}",
               .name = "updateProject",
               .summary = "Describe a project, or make it public or private",
               .takes = json_of<api::ProjectUpdate>(),
               .gives = gives});
  add(remove, {.method = "DELETE",
               .path = "/projects/{project}",
               .name = "removeProject",
               .summary = "Remove a project with all in it",
               .statuses = {204}});
  add(fork, {.method = "POST",
             .path = "/projects/{project}/forks",
             .name = "forkProject",
             .summary = "Copy its repository, datasets, models and images into a new project",
             .takes = json_of<api::NewProject>(),
             .gives = {events_of<api::ProjectDetail>()}});
  add(set_member, {.method = "PUT",
                   .path = "/projects/{project}/members/{user}",
                   .name = "setMember",
                   .summary = "Give a user a role in a project",
                   .takes = json_of<api::Membership>(),
                   .statuses = {204}});
  add(remove_member, {.method = "DELETE",
                      .path = "/projects/{project}/members/{user}",
                      .name = "removeMember",
                      .summary = "Take a user out of a project",
                      .statuses = {204}});
  add(list_secrets, {.method = "GET",
                     .path = "/secrets",
                     .name = "listSecrets",
                     .summary = "The names of a project's secrets",
                     .gives = {json_of<api::SecretList>()}});
  add(set_secret, {.method = "PUT",
                   .path = "/secrets/{secret}",
                   .name = "setSecret",
                   .summary = "Set a secret, which no route gives back",
                   .takes = json_of<api::SecretValue>(),
                   .gives = {json_of<Secret>()}});
  add(remove_secret, {.method = "DELETE",
                      .path = "/secrets/{secret}",
                      .name = "removeSecret",
                      .summary = "Remove a secret",
                      .statuses = {204}});
}

}  // namespace sortie

#pragma once

#include <fmt/format.h>

#include <chrono>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "api/asset_wire.hpp"
#include "core/account.hpp"
#include "core/credit.hpp"
#include "http/message.hpp"

namespace sortie::api {

// What the routes of accounts, projects and credits take and give.

// Names the project for the routes that act in one, as the parameter 'project' does. By default it
// is the caller's own.
constexpr const char* project_field = "Sortie-Project";

struct SignIn {
  std::string user;  // or their mail address
  std::string password;
  std::string label;  // goes into the name of the token
};
BOOST_DESCRIBE_STRUCT(SignIn, (), (user, password, label))

struct SignUp {
  std::string user, email, password;
};
BOOST_DESCRIBE_STRUCT(SignUp, (), (user, email, password))

struct Confirmation {
  std::string email, code;
  std::string password;  // once more, so that nobody else can have asked for the code with theirs
  std::string label;
};
BOOST_DESCRIBE_STRUCT(Confirmation, (), (email, code, password, label))

struct NewToken {
  std::string name;
  std::optional<Duration> lifetime = std::chrono::days{90};  // none: it never expires
};
BOOST_DESCRIBE_STRUCT(NewToken, (), (name, lifetime))

// The one time that it is shown.
struct IssuedToken : Token {
  std::string user, token;
};
BOOST_DESCRIBE_STRUCT(IssuedToken, (Token), (user, token))

struct TokenList {
  std::vector<Token> tokens;
};
BOOST_DESCRIBE_STRUCT(TokenList, (), (tokens))

struct PasswordChange {
  std::string old_password, password;
};
BOOST_DESCRIBE_STRUCT(PasswordChange, (), (old_password, password))

struct UserDetail : User {
  Quota limits;  // in force
  Bytes storage;
};
BOOST_DESCRIBE_STRUCT(UserDetail, (User), (limits, storage))

struct UserPage {
  std::vector<UserDetail> users;
  std::optional<std::string> next;
};
BOOST_DESCRIBE_STRUCT(UserPage, (), (users, next))

// Empty text takes an address or a Unix user away.
struct UserUpdate {
  std::optional<std::string> email, password, unix_user;
  std::optional<bool> admin, disabled;
};
BOOST_DESCRIBE_STRUCT(UserUpdate, (), (email, password, unix_user, admin, disabled))

struct NewUser : UserUpdate {
  std::string name;
};
BOOST_DESCRIBE_STRUCT(NewUser, (UserUpdate), (name))

struct AuditPage {
  std::vector<AuditEntry> entries;
  std::optional<std::string> next;
};
BOOST_DESCRIBE_STRUCT(AuditPage, (), (entries, next))

struct ProjectUpdate {
  std::optional<std::string> description;
  std::optional<bool> is_public;
};
BOOST_DESCRIBE_STRUCT(ProjectUpdate, (), (description, is_public))

struct NewProject : ProjectUpdate {
  std::string name;
};
BOOST_DESCRIBE_STRUCT(NewProject, (ProjectUpdate), (name))

struct ProjectDetail : Project {
  Role role = Role::viewer;  // the caller's
  std::vector<std::pair<std::string, Role>> members;
  Quota limits;  // in force
  Bytes storage;
  std::string git;                         // the path of its repository on the server
  std::optional<std::string> webhook_key;  // for members
};
BOOST_DESCRIBE_STRUCT(ProjectDetail, (Project), (role, members, limits, storage, git, webhook_key))

struct ProjectPage {
  std::vector<ProjectDetail> projects;
  std::optional<std::string> next;
};
BOOST_DESCRIBE_STRUCT(ProjectPage, (), (projects, next))

struct Membership {
  Role role = Role::member;
};
BOOST_DESCRIBE_STRUCT(Membership, (), (role))

struct CheckoutRequest {
  std::string ref;  // a branch, a tag or a commit
};
BOOST_DESCRIBE_STRUCT(CheckoutRequest, (), (ref))

struct Checkout : Imported {
  GitState git;
};
BOOST_DESCRIBE_STRUCT(Checkout, (Imported), (git))

struct SecretValue {
  std::string value;
};
BOOST_DESCRIBE_STRUCT(SecretValue, (), (value))

struct SecretList {
  std::vector<Secret> secrets;
};
BOOST_DESCRIBE_STRUCT(SecretList, (), (secrets))

// To a dataset or model of a public project.
struct AssetLink {
  std::string project, name;
};
BOOST_DESCRIBE_STRUCT(AssetLink, (), (project, name))

struct Balance {
  std::string project;  // that pays for the caller's jobs in the one that was asked about
  Credits balance;      // all that has not been charged
  Credits held;         // of that, for jobs that have not ended
  Credits available;
  Duration free_time{};  // that the caller has left today
};
BOOST_DESCRIBE_STRUCT(Balance, (), (project, balance, held, available, free_time))

struct Grant {
  Credits amount;  // below zero to take some back
  std::string note;
};
BOOST_DESCRIBE_STRUCT(Grant, (), (amount, note))

struct StatementPage {
  std::vector<StatementEntry> entries;
  std::optional<std::string> next;
};
BOOST_DESCRIBE_STRUCT(StatementPage, (), (entries, next))

struct UsageReport {
  std::vector<UsageSum> usage;
};
BOOST_DESCRIBE_STRUCT(UsageReport, (), (usage))

// The body of a webhook.
struct JobEvent {
  std::string event;  // "ended" or "warned"
  JobId job;
  std::string name, user, project;
  State state = State::queued;
  std::optional<int> exit_status;
  Reason reason;
  Credits cost;
  TimePoint time;
};
BOOST_DESCRIBE_STRUCT(JobEvent, (),
                      (event, job, name, user, project, state, exit_status, reason, cost, time))

inline std::string user_path(std::string_view name, std::string_view rest = {}) {
  return fmt::format("/users/{}{}", http::percent_encode(name), rest);
}
inline std::string project_path(std::string_view name, std::string_view rest = {}) {
  return fmt::format("/projects/{}{}", http::percent_encode(name), rest);
}

}  // namespace sortie::api

#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/clock.hpp"
#include "base/enums.hpp"
#include "base/units.hpp"
#include "core/device.hpp"
#include "core/ids.hpp"

namespace sortie {

// Users, projects and what they may use.

// Each may do all that the ones before it may.
BOOST_DEFINE_ENUM_CLASS(Role, viewer, member, owner)

// What is not set has no limit, or for one user or project, the server's usual one.
struct Quota {
  std::optional<int64_t> jobs;   // that run at once
  std::optional<Gpus> gpus;      // likewise
  std::optional<Duration> time;  // of one job
  std::optional<Bytes> storage;
  std::optional<Bytes> datasets;  // of one job, with its models
};
BOOST_DESCRIBE_STRUCT(Quota, (), (jobs, gpus, time, storage, datasets))

inline constexpr std::array quota_keys{"jobs", "gpus", "time", "storage", "datasets"};

// `text` may be "default" or "unlimited". These throw Code::invalid.
void set_quota(Quota& quota, std::string_view key, std::string_view text);
void validate(const Quota& quota);
// The quota in force.
Quota settle_quota(const Quota& own, const Quota& usual);
// By key; "unlimited" where there is none.
std::vector<std::pair<std::string, std::string>> describe(const Quota& quota);

// As the server's machine knew it when it was named.
struct UnixAccount {
  std::string name, home;
  uint32_t uid = 0, gid = 0;
  std::vector<uint32_t> groups;
};
BOOST_DESCRIBE_STRUCT(UnixAccount, (), (name, home, uid, gid, groups))

struct User {
  UserId id;
  std::string name;
  ProjectId project;  // their personal one, which has the same name
  std::optional<std::string> email;
  bool admin = false, disabled = false, has_password = false;
  std::optional<UnixAccount> unix_user;
  Quota quota;  // their own
  Bytes cache;  // as their last job left it
  TimePoint created_at;
};
BOOST_DESCRIBE_STRUCT(User, (),
                      (id, name, project, email, admin, disabled, has_password, unix_user, quota,
                       cache, created_at))

struct Token {
  std::string name;
  TimePoint created_at;
  std::optional<TimePoint> expires_at, used_at;  // the latter to within an hour
};
BOOST_DESCRIBE_STRUCT(Token, (), (name, created_at, expires_at, used_at))

struct Project {
  ProjectId id;
  std::string name, description;
  bool is_public = false, personal = false;
  UserId creator;  // against whose quota its storage counts
  std::optional<std::string> forked_from;
  Quota quota;  // its own
  TimePoint created_at;
};
BOOST_DESCRIBE_STRUCT(Project, (),
                      (id, name, description, is_public, personal, creator, forked_from, quota,
                       created_at))

struct Secret {
  std::string name, user;
  TimePoint updated_at;
};
BOOST_DESCRIBE_STRUCT(Secret, (), (name, user, updated_at))

struct AuditEntry {
  int64_t id = 0;
  TimePoint time;
  std::string user, address;
  std::string action;  // the operation's name in the API's description
  std::string subject;
  std::string outcome;  // "ok", or the code of the error
};
BOOST_DESCRIBE_STRUCT(AuditEntry, (), (id, time, user, address, action, subject, outcome))

// A pool or one of its devices that starts no more jobs.
struct Drain {
  std::string pool;
  std::optional<std::string> device;
  std::string reason;
};
BOOST_DESCRIBE_STRUCT(Drain, (), (pool, device, reason))

// These throw Code::invalid. Users and projects share their names.
void validate_account_name(std::string_view name);
void validate_password(std::string_view password);
void validate_secret_name(std::string_view name);
// In lower case.
std::string parse_email(std::string_view text);

}  // namespace sortie

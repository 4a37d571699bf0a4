#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/yaml.hpp"
#include "cloud/mail.hpp"
#include "core/account.hpp"
#include "core/confinement.hpp"
#include "core/credit.hpp"
#include "http/url.hpp"
#include "server/settings/reading.hpp"

namespace sortie {

// What server.yaml says of a server that many share.

// For what a user is rewarded.
BOOST_DEFINE_ENUM_CLASS(Deed, job, public_project, fork, push, dataset, model)

struct Reward {
  Credits credits;
  int64_t per_day = 1;
};

struct Isolation {
  uint32_t ids = 1'900'000'000;  // the first of 65,536 that no account of the machine has
  std::vector<uint32_t> groups;  // that every job is in, as for devices
  Strings system{"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/opt"};
  std::vector<Mount> shared;  // that the jobs of mapped users see
  std::vector<Mount> allow;   // that anyone may mount
  Strings s3;                 // that anyone may import from
  Strings hidden;             // the server's own files, wherever they lie
};

struct TeamSettings {
  bool on = false;
  std::optional<http::Url> url;  // as users reach it
  std::string certificate, key;
  Strings proxies;  // whose word on a client's address counts, and who may send plain HTTP
  Strings sign_up_domains;
  std::optional<cloud::MailSettings> mail;
  Strings webhook_hosts;
  bool public_metrics = false;

  int64_t daily_free_seconds = 0;
  std::optional<Credits> daily_earning_cap;
  std::map<Deed, Reward> rewards;
  Quota user_quota, project_quota;
  Duration half_life = std::chrono::days{7};  // of use, for fair share
  Isolation isolation;

  // An entry may start with "*.", and one without a port stands for the usual ones.
  bool allows_webhook(const http::Url& target) const;
  bool allows_sign_up(std::string_view email) const;
};

// The readers of its keys at the top of the file. `team` and `file` outlive them.
Readers team_readers(TeamSettings& team, const std::string& file);
// Throws Code::invalid for settings that do not go together.
void validate(const TeamSettings& team);

}  // namespace sortie

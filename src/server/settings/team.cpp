#include "server/settings/team.hpp"

#include <fmt/format.h>
#include <grp.h>

#include <algorithm>

#include "base/paths.hpp"
#include "cloud/s3_settings.hpp"
#include "http/socket.hpp"

namespace sortie {
namespace {

bool matches_host(std::string_view pattern, std::string_view host) {
  return pattern.starts_with("*.") ? host.ends_with(pattern.substr(1)) : host == pattern;
}

std::function<void(const Yaml&)> hosts_into(Strings& hosts) {
  return [&hosts](const Yaml& value) {
    for (const std::string& text : texts_of(value)) {
      const std::string host = lowercase(text.substr(text.starts_with('@') ? 1 : 0));
      if (contains(host, "/"))
        throw Error{Code::invalid, fmt::format("{} is not a host alone", quote(text))}.hint(
            "write it like example.edu or *.example.edu");
      http::Url::parse(host.substr(host.starts_with("*.") ? 2 : 0));
      hosts.push_back(host);
    }
  };
}

std::function<void(const Yaml&)> path_into(std::string& path) {
  return [&path](const Yaml& value) { path = absolute_path(value.as_text()); };
}

Credits credits_in(const Yaml& value) {
  const Credits credits = parse_credits(value.as_text());
  if (credits.count < 0) throw Error{Code::invalid, "it must not be below zero"};
  return credits;
}

cloud::MailSettings read_mail(const Yaml& map, const std::string& file) {
  cloud::MailSettings mail;
  std::optional<bool> insecure;
  read_keys(map, file,
            {{"server", text_into(mail.server)},
             {"from", [&](const Yaml& value) { mail.from = parse_email(value.as_text()); }},
             {"username", text_into(mail.username)},
             {"password", [&](const Yaml& value) { mail.password = value.as_text(); }},
             {"insecure", [&](const Yaml& value) { insecure = parse_switch(value.as_text()); }}});
  if (mail.server.empty() || mail.from.empty())
    throw Error{Code::invalid, "it needs a 'server' and a 'from'"}.hint(
        "write it like {server: smtp.example.edu:587, from: gpu@example.edu}");
  if (!contains(mail.server, "://"))
    mail.server.insert(0, mail.server.ends_with(":465") ? "smtps://" : "smtp://");
  if (!mail.server.starts_with("smtp://") && !mail.server.starts_with("smtps://"))
    throw Error{Code::invalid, "its 'server' starts with smtp:// or smtps://"};
  mail.insecure = insecure.value_or(
      http::is_loopback(http::Url::parse(mail.server.substr(mail.server.find("//") + 2)).host));
  return mail;
}

void read_credits(const Yaml& map, const std::string& file, TeamSettings& team) {
  const auto read_reward = [&](const Yaml& member) {
    const auto deed = enum_named<Deed>(member.key);
    if (!deed) throw unknown_key(member, names_of<Deed>());
    Reward& reward = team.rewards[*deed];
    if (member.kind == Yaml::Kind::text) return void(reward.credits = credits_in(member));
    read_keys(member, file,
              {{"credits", [&](const Yaml& value) { reward.credits = credits_in(value); }},
               {"per_day", [&](const Yaml& value) {
                  reward.per_day = parse_integer(value.as_text(), 1, 1000);
                }}});
  };
  read_keys(map, file,
            {{"daily_free_minutes",
              [&](const Yaml& value) {
                team.daily_free_seconds = 60 * parse_integer(value.as_text(), 0, 1'000'000);
              }},
             {"daily_earning_cap",
              [&](const Yaml& value) { team.daily_earning_cap = credits_in(value); }},
             {"rewards", [&](const Yaml& value) { for_each_key(value, file, read_reward); }}});
}

std::function<void(const Yaml&)> quota_into(Quota& quota, const std::string& file) {
  return [&quota, &file](const Yaml& map) {
    Readers readers;
    for (const char* key : quota_keys)
      readers.emplace_back(
          key, [&quota](const Yaml& value) { set_quota(quota, value.key, value.as_text()); });
    read_keys(map, file, readers);
  };
}

Mount folder_in(std::string_view text) {
  const bool writable = text.ends_with(":rw");
  const std::string path =
      absolute_path(text.substr(0, text.size() - (writable || text.ends_with(":ro") ? 3 : 0)));
  if (path == "/")
    throw Error{Code::invalid, "it cannot be the whole machine"}.hint("name the folders");
  return {path, path, writable};
}

uint32_t group_named(const std::string& name) {
  if (const group* found = getgrnam(name.c_str())) return found->gr_gid;
  if (to_integer(name)) return static_cast<uint32_t>(parse_integer(name, 1, INT32_MAX));
  throw Error{Code::invalid, fmt::format("this machine has no group {}", quote(name))};
}

void read_isolation(const Yaml& map, const std::string& file, Isolation& isolation) {
  const auto read_allowed = [&](const Yaml& value) {
    for (const std::string& text : texts_of(value))
      text.starts_with("s3://") ? isolation.s3.push_back(cloud::S3Address::parse(text).str())
                                : isolation.allow.push_back(folder_in(text));
  };
  read_keys(map, file,
            {{"ids",
              [&](const Yaml& value) {
                isolation.ids =
                    static_cast<uint32_t>(parse_integer(value.as_text(), 100'000, 2'000'000'000));
              }},
             {"groups",
              [&](const Yaml& value) {
                std::ranges::transform(texts_of(value), std::back_inserter(isolation.groups),
                                       group_named);
              }},
             {"system",
              [&](const Yaml& value) {
                for (const std::string& text : texts_of(value))
                  isolation.system.push_back(folder_in(text).source);
              }},
             {"shared",
              [&](const Yaml& value) {
                std::ranges::transform(texts_of(value), std::back_inserter(isolation.shared),
                                       folder_in);
              }},
             {"allow", read_allowed}});
}

}  // namespace

bool TeamSettings::allows_webhook(const http::Url& target) const {
  return std::ranges::any_of(webhook_hosts, [&](const std::string& pattern) {
    return matches_host(pattern, target.authority()) ||
           matches_host(pattern, fmt::format("{}:{}", target.host, target.port));
  });
}

bool TeamSettings::allows_sign_up(std::string_view email) const {
  return std::ranges::any_of(sign_up_domains, [&](const std::string& pattern) {
    return matches_host(pattern, email.substr(email.find('@') + 1));
  });
}

Readers team_readers(TeamSettings& team, const std::string& file) {
  const auto one_of = [](const Yaml& value, std::string_view off, std::string_view on) {
    const std::string word = lowercase(value.as_text());
    if (word != off && word != on)
      throw Error{Code::invalid, fmt::format("this Sortie does not know {}", quote(value.text))}
          .hint(fmt::format("write '{}' or '{}'", off, on));
    return word == on;
  };
  return {
      {"mode", [&team, one_of](const Yaml& value) { team.on = one_of(value, "personal", "team"); }},
      {"url", [&](const Yaml& value) { team.url = http::Url::parse(value.as_text()); }},
      {"tls",
       [&](const Yaml& value) {
         read_keys(value, file,
                   {{"certificate", path_into(team.certificate)}, {"key", path_into(team.key)}});
       }},
      {"proxies",
       [&](const Yaml& value) {
         for (const std::string& ip : texts_of(value))
           team.proxies.push_back(http::Address::parse(ip + ":0").ip);
       }},
      {"sign_up",
       [&](const Yaml& value) {
         read_keys(value, file, {{"domains", hosts_into(team.sign_up_domains)}});
       }},
      {"mail", [&](const Yaml& value) { team.mail = read_mail(value, file); }},
      {"webhooks",
       [&](const Yaml& value) {
         read_keys(value, file, {{"hosts", hosts_into(team.webhook_hosts)}});
       }},
      {"metrics",
       [&team, one_of](const Yaml& value) {
         team.public_metrics = one_of(value, "private", "public");
       }},
      {"credits", [&](const Yaml& value) { read_credits(value, file, team); }},
      {"quotas",
       [&](const Yaml& value) {
         read_keys(value, file,
                   {{"user", quota_into(team.user_quota, file)},
                    {"project", quota_into(team.project_quota, file)}});
       }},
      {"fair_share",
       [&](const Yaml& value) {
         read_keys(value, file, {{"half_life", [&](const Yaml& time) {
                                    team.half_life =
                                        std::max<Duration>(1s, parse_duration(time.as_text()));
                                  }}});
       }},
      {"isolation", [&](const Yaml& value) { read_isolation(value, file, team.isolation); }}};
}

void validate(const TeamSettings& team) {
  if (team.certificate.empty() != team.key.empty())
    throw Error{Code::invalid, "'tls' needs a 'certificate' and a 'key'"};
  if (!team.sign_up_domains.empty() && !team.mail)
    throw Error{Code::invalid, "'sign_up' sends its codes by mail"}.hint(
        "add 'mail', with a 'server' and a 'from'");
}

}  // namespace sortie

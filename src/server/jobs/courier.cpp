#include "server/jobs/courier.hpp"

#include <fmt/format.h>
#include <poll.h>

#include <chrono>
#include <exception>
#include <stop_token>

#include "api/team_wire.hpp"
#include "base/unicode.hpp"
#include "db/accounts.hpp"
#include "server/log.hpp"

namespace sortie {
namespace {

constexpr int64_t most_tries = 14;

void check_webhook(const TeamSettings& team, const http::Url& target) {
  if (team.allows_webhook(target)) return;
  throw Error{Code::forbidden,
              fmt::format("this server sends no webhooks to {}", target.authority())}
      .hint("an administrator can list it under 'webhooks' in server.yaml");
}

}  // namespace

void check_notify(db::Session& session, const TeamSettings& team, UserId user,
                  const JobSpec& spec) {
  for (const std::string& target : spec.notify) {
    if (target != notify_by_mail) {
      check_webhook(team, http::Url::parse(target));
    } else if (!team.mail) {
      throw Error{Code::conflict, "this server sends no mail"}.hint(
          "an administrator can add 'mail' to server.yaml");
    } else if (const User account = db::get_user(session, user); !account.email) {
      throw Error{Code::conflict, "your account has no mail address"}.hint(
          fmt::format("an administrator can add one: sortie admin user update {} --email ADDRESS",
                      account.name));
    }
  }
}

std::vector<db::Letter> letters_about(db::Session& session, const db::JobRow& job,
                                      std::string_view event, const Reason& reason) {
  std::vector<db::Letter> letters;
  const JobStatus& status = job.status;
  for (const std::string& target : job.spec.notify) {
    if (target != notify_by_mail) {
      const api::JobEvent body{
          std::string{event},   job.id(),     job.spec.name,      job.identity.user,
          job.identity.project, status.state, status.exit_status, reason,
          status.cost,          now()};
      letters.push_back(
          {.target = target, .body = to_json(body), .project = job.owner.project, .job = job.id()});
    } else if (const auto address = db::get_user(session, job.owner.user).email) {
      const std::string subject = fmt::format(
          "Job {} ({}): {}", job.id().count, shorten(printable(job.spec.name), 60),
          event == "ended" ? replace_all(name_of(status.state), "_", " ") : "a warning");
      letters.push_back(
          {.target = *address,
           .subject = subject,
           .body = fmt::format("{}\n\n{}\n{}\n\nSee: sortie show {}\n", subject,
                               printable(reason.message), printable(reason.hint), job.id().count),
           .job = job.id()});
    }
  }
  return letters;
}

Courier::Courier(const JobContext& jobs, const Bell& bell)
    : jobs_(jobs), bell_(bell), thread_([this](const std::stop_token& stop) {
        while (!stop.stop_requested()) {
          std::optional<Duration> pause = 10s;
          bell_.clear();
          try {
            pause = deliver_next();
          } catch (const std::exception& failure) {
            log_warning(fmt::format("the outbox could not be read: {}", failure.what()));
          }
          if (!stop.stop_requested())
            wait_for(bell_.fd(), POLLIN,
                     pause ? std::optional{Steady::now() + *pause} : std::nullopt);
        }
      }) {}

Courier::~Courier() {
  thread_.request_stop();
  bell_.ring();
}

void Courier::deliver(const db::Letter& letter) const {
  if (!letter.project) {
    if (!jobs_.team.mail) throw Error{Code::conflict, "this server sends no mail"};
    return cloud::send_mail(*jobs_.team.mail, letter.target, letter.subject, letter.body);
  }
  const http::Url url = http::Url::parse(letter.target);
  check_webhook(jobs_.team, url);
  const std::string time = std::to_string(std::chrono::system_clock::to_time_t(now()));
  const std::string signature =
      sign(jobs_.vault.webhook_key(*letter.project), time + "." + letter.body);
  const int status = cloud::WebClient{}
                         .send({"POST",
                                url.origin(),
                                url.path.empty() ? "/" : url.path,
                                {},
                                {{"content-type", std::string{api::json_type}},
                                 {"sortie-delivery", std::to_string(letter.id)},
                                 {"sortie-signature", fmt::format("t={},v1={}", time, signature)}},
                                letter.body},
                               64 * KiB)
                         .head.status;
  if (status < 200 || status >= 300)
    throw Error{status >= 500 || status == 429 ? Code::unreachable : Code::invalid,
                fmt::format("it answered {}", status)};
}

std::optional<Duration> Courier::deliver_next() {
  const auto letter = jobs_.database.read(db::next_letter);
  if (!letter) return std::nullopt;
  if (letter->due > now()) return letter->due - now();
  std::optional<Error> failure;
  try {
    deliver(*letter);
  } catch (const Error& error) {
    failure =
        error.at(letter->project ? "the webhook to " + http::Url::parse(letter->target).authority()
                                 : "the mail");
    log_warning(failure->what());
  }
  jobs_.lifecycle.step([&](Lifecycle::Step& step) {
    if (failure && failure->code() == Code::unreachable && letter->tries + 1 < most_tries)
      return db::postpone_letter(step.transaction(), *letter, now() + 2s * (1 << letter->tries));
    db::delete_letter(step.transaction(), letter->id);
    auto job =
        failure && letter->job ? db::find_job(step.transaction(), *letter->job) : std::nullopt;
    if (!job) return;
    job->status.notices.push_back(fmt::format("not delivered: {}", failure->what()));
    step.save(*job);
  });
  return 0s;
}

}  // namespace sortie

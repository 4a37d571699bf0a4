#include "runner/uplink.hpp"

#include <poll.h>

#include <array>

#include "api/home.hpp"
#include "base/files.hpp"
#include "base/paths.hpp"
#include "runner/abroad.hpp"
#include "runner/spool.hpp"

namespace sortie {
namespace {

constexpr auto log_retry = 2s;
constexpr auto report_delay = 10ms;

// Notes when a conversation has ended, however that came.
struct Finally {
  Steady::time_point& time;
  ~Finally() { time = Steady::now(); }
};

bool is_refusal(const Error& error) {
  return error.code() == Code::unauthorized || error.code() == Code::conflict ||
         error.code() == Code::not_found;
}

}  // namespace

api::Client runner_client(const api::Ticket& ticket, api::Client::Patience patience) {
  if (ticket.abroad) return {dial_from_abroad(ticket), std::move(patience)};
  const auto dial = [home = api::Home{ticket.home}, token = ticket.token] {
    return api::Link{api::dial(home, false).stream, token};
  };
  return {dial, std::move(patience)};
}

struct Uplink::Session {
  http::Stream stream;
  FrameReader frames;
  std::string out;
  size_t sent = 0;
  std::optional<api::LogCursor> log, series;    // once the server has said where it goes on
  std::shared_ptr<const api::Report> reported;  // on this connection
  std::optional<Steady::time_point> redial;     // set while the server refuses the log
  std::optional<Steady::time_point> report_due;
  bool confirmed = false;
};

Uplink::Uplink(api::Ticket ticket, std::string run_folder, bool early)
    : ticket_(std::move(ticket)),
      run_folder_(std::move(run_folder)),
      thread_([this, early] { run(early); }) {}

Uplink::~Uplink() { closing_bell_.ring(); }

Uplink::News Uplink::news() {
  news_bell_.clear();
  const std::scoped_lock lock{mutex_};
  return news_;
}

std::optional<Uplink::News> Uplink::await(int signals,
                                          const std::function<bool(const News&)>& wanted,
                                          std::optional<Steady::time_point> deadline) {
  while (true) {
    News latest = news();
    if (latest.dismissal) throw Error{*latest.dismissal};
    if (wanted(latest)) return latest;
    std::array<pollfd, 2> watched{{{news_fd(), POLLIN, 0}, {signals, POLLIN, 0}}};
    if (poll(watched.data(), watched.size(), poll_timeout(deadline)) == 0) return std::nullopt;
    if (watched[1].revents != 0) throw Error{Code::unreachable, "it was told to end"};
  }
}

api::Orders Uplink::orders() {
  const std::scoped_lock lock{mutex_};
  return news_.orders;
}

void Uplink::tell(const std::function<void(News&)>& change) {
  const std::scoped_lock lock{mutex_};
  change(news_);
  news_bell_.ring();
}

void Uplink::report(const api::Report& report) {
  const std::scoped_lock lock{mutex_};
  report_ = std::make_shared<const api::Report>(report);
  work_bell_.ring();
}

void Uplink::amend(const std::function<void(api::Report&)>& change) {
  const std::scoped_lock lock{mutex_};
  api::Report report = report_ ? *report_ : api::Report{};
  change(report);
  report_ = std::make_shared<const api::Report>(std::move(report));
  work_bell_.ring();
}

api::Report Uplink::latest_report() {
  const std::scoped_lock lock{mutex_};
  return report_ ? *report_ : api::Report{};
}

void Uplink::show_usage(const Usage& usage) {
  const std::scoped_lock lock{mutex_};
  usage_ = usage;
  work_bell_.ring();
}

void Uplink::show_busy() {
  const std::scoped_lock lock{mutex_};
  busy_ = true;
  work_bell_.ring();
}

void Uplink::set_listener(std::function<void(const Frame&)> listener) {
  const std::scoped_lock lock{listener_mutex_};
  listener_ = std::move(listener);
}

void Uplink::run(bool early) {
  const api::Request hello = api::channel_request(claim_, host_name(), ticket_.collect);
  Backoff pause{5ms, 500ms};
  auto in_touch = Steady::now();
  do {
    const auto dialled = Steady::now();
    try {
      api::Client client = runner_client(ticket_, {});
      // Only once, since a refusal would not say why, and an older server does not know of it.
      api::Request request = hello;
      if (std::exchange(early, false)) request.path += "&early=true";
      client.open(request);
      const Finally note{in_touch};
      return converse(client.upgrade());
    } catch (const std::exception& failure) {
      const Error error = as_error(failure);
      const bool homeless = !status_at(AT_FDCWD, run_folder_) && errno == ENOENT;
      if (homeless || is_refusal(error)) return tell([&](News& news) { news.dismissal = error; });
    }
    try {
      do_without_server(std::chrono::duration_cast<Duration>(Steady::now() - in_touch));
    } catch (const Error& error) {
      return tell([&](News& news) { news.dismissal = error; });
    }
    // The wait starts when the command ends.
    if (!needs_server()) in_touch = std::max(in_touch, Steady::now() - 3s);
    if (Steady::now() - dialled > 5s) pause.reset();
  } while (!wait_for(closing_bell_.fd(), POLLIN, Steady::now() + pause.next()));
}

bool Uplink::needs_server() {
  const std::scoped_lock lock{mutex_};
  return !report_ || !report_->started_at || report_->ending;
}

void Uplink::do_without_server(Duration away) {
  if (!ticket_.abroad || !needs_server()) return;
  // A server that is being restarted, or that a user's command is starting, goes first.
  if (away > 3s) stand_in_.start();
  if (away > (latest_report().started_at ? ticket_.abroad->hold
                                         : std::min<Duration>(ticket_.abroad->hold, 5min)))
    throw Error{Code::unreachable, "the server stayed out of reach"};
}

// Returns when there is nothing more to say, and throws to dial again.
void Uplink::converse(http::Client::Upgraded connection) {
  Session session{std::move(connection.stream)};
  session.frames.feed(connection.received);
  while (true) {
    receive(session);
    if (session.confirmed) return;
    if (session.sent == session.out.size()) refill(session);
    if (session.out.empty() && session.reported && session.reported->started_at &&
        !session.reported->ending)
      stand_in_.stop();
    http::Stream::Step step;
    if (!session.out.empty()) {
      step = session.stream.write(std::string_view{session.out}.substr(session.sent));
      session.sent += step.count;
      if (step.count > 0) continue;
    }
    if (session.redial && Steady::now() >= *session.redial) {
      throw Error{Code::unreachable, "the server could not store the log"};
    }
    std::array<pollfd, 3> watched{{{closing_bell_.fd(), POLLIN, 0},
                                   {session.stream.fd(), static_cast<short>(POLLIN | step.wait), 0},
                                   {session.out.empty() ? work_bell_.fd() : -1, POLLIN, 0}}};
    poll(watched.data(), watched.size(),
         poll_timeout(session.report_due && session.out.empty() ? session.report_due
                                                                : session.redial));
    if (watched[0].revents != 0) return;
  }
}

void Uplink::receive(Session& session) {
  while (true) {
    while (const auto frame = session.frames.next()) {
      if (frame->type == api::frame::assignment) {
        const auto given =
            std::make_shared<const api::Assignment>(from_json<api::Assignment>(frame->body));
        session.log.emplace(Spool::log_path(run_folder_), given->log_held);
        session.series.emplace(Spool::series_path(run_folder_), given->series_held);
        tell([&](News& news) { news.assignment = news.assignment ? news.assignment : given; });
      } else if (frame->type == api::frame::orders) {
        const auto orders = from_json<api::Orders>(frame->body);
        if (orders.log_refused && !session.redial) session.redial = Steady::now() + log_retry;
        session.confirmed = orders.confirmed;
        if (orders.confirmed) stand_in_.stop();
        tell([&](News& news) { news = {news.assignment, orders, true}; });
      } else if (const std::scoped_lock lock{listener_mutex_}; listener_) {
        listener_(*frame);
      }
    }
    if (session.confirmed) return;
    std::array<char, 16 * KiB> buffer;
    const http::Stream::Step step = session.stream.read(buffer);
    if (step.count == 0 && step.wait == 0) throw Error{Code::unreachable, "the server hung up"};
    if (step.count == 0) return;
    session.frames.feed({buffer.data(), step.count});
  }
}

void Uplink::refill(Session& session) {
  session.out.clear();
  session.sent = 0;
  work_bell_.clear();
  if (!session.log) return;
  // Taken before the spool is read, so that all the output that came before it is seen.
  std::unique_lock lock{mutex_};
  const std::shared_ptr<const api::Report> report = report_;
  if (usage_)
    put_frame(session.out, api::frame::usage, to_json(*std::exchange(usage_, std::nullopt)));
  if (std::exchange(busy_, false)) put_frame(session.out, api::frame::busy, "");
  lock.unlock();
  const auto ship = [&](char type, api::LogCursor& cursor) {
    return !session.redial && cursor.next_frame(session.out, type);
  };
  const bool more_log = ship(api::frame::log, *session.log);
  const bool more_series = ship(api::frame::series, *session.series);
  if (report == session.reported) return;
  if (!session.report_due) session.report_due = Steady::now() + report_delay;
  if (report->results ? !(more_log || more_series) : Steady::now() >= session.report_due) {
    session.report_due.reset();
    put_frame(session.out, api::frame::report, to_json(*report));
    session.reported = report;
  }
}

}  // namespace sortie

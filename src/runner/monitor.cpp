#include "runner/monitor.hpp"

#include <algorithm>

#include "base/pause.hpp"
#include "runner/saved_root.hpp"

namespace sortie {
namespace {

constexpr auto tick = 1s;
// Each report is a commit of the database.
constexpr auto report_interval = 5s;
// For a moment in which no checkpoint is being written, which keeps the files of one together.
constexpr Duration longest_wait_for_calm = 60s;

struct Cancelled {};

}  // namespace

Monitor::Monitor(const Surroundings& around)
    : around_(around),
      metrics_(around.workspace.metrics_file(), around.spool.series()),
      meter_(around.workspace.folder(), around.spent),
      devices_(around.job.devices, around.job.machine.probe_timeout) {}

void Monitor::start() {
  thread_ = std::jthread{[this](const std::stop_token& stop) { watch(stop); }};
}

void Monitor::finish(api::Report& report) {
  thread_ = {};
  report = around_.uplink.latest_report();
  metrics_.finish(report.metrics, report.notices);
}

void Monitor::watch(const std::stop_token& stop) {
  std::jthread saver, committer, answerer;  // most jobs that are short never need them
  while (pause_for(tick, stop)) {
    try {
      if (!saver.joinable() && around_.job.spec.save_every > 0s)
        saver = std::jthread{[this](const std::stop_token& own) { keep_saving(own); }};
      if (!committer.joinable() && around_.enclosure != nullptr &&
          around_.uplink.orders().save_root > 0)
        committer = std::jthread{[this](const std::stop_token& own) { answer_root_requests(own); }};
      if (!answerer.joinable() && around_.uplink.orders().save_results > 0)
        answerer = std::jthread{[this](const std::stop_token& own) { answer_save_requests(own); }};
      if (metrics_.read()) {
        unreported_ = true;
        around_.uplink.spool_grew();
      }
      report_metrics();
      if (auto usage = meter_.sample(stop)) {
        usage->devices = devices_.latest();
        std::string row;
        put_metric_row(row, values_of(*usage));
        around_.spool.series().append(api::usage_stream, row, now());
        around_.uplink.show_usage(*usage);
      }
    } catch (const std::exception&) {
      // The job goes on, and the next tick tries again.
    }
  }
}

void Monitor::report_metrics() {
  if (!unreported_ || Steady::now() < report_due_) return;
  unreported_ = false;
  report_due_ = Steady::now() + report_interval;
  around_.uplink.amend([&](api::Report& report) { report.metrics = metrics_.latest(); });
}

void Monitor::keep_saving(const std::stop_token& stop) {
  const Duration interval = around_.job.spec.save_every;
  api::Client client = runner_client(around_.ticket, [](Duration) { return false; });
  const auto check = [&] {
    if (stop.stop_requested()) throw Cancelled{};
  };
  bool complained = false;
  for (Duration pause = interval - tick; pause_for(pause, stop);) {
    pause = interval;
    try {
      const auto deadline = Steady::now() + std::min(interval, longest_wait_for_calm);
      while (!around_.harvest.is_calm() && Steady::now() < deadline && pause_for(250ms, stop)) {
      }
      check();
      const std::scoped_lock lock{saving_};
      around_.harvest.save_running(client, check);
    } catch (const Cancelled&) {
      return;
    } catch (const std::exception& failure) {
      const Error error = as_error(failure);
      if (error.code() == Code::unreachable) {
        pause = std::min<Duration>(interval, 10s);
      } else if (!std::exchange(complained, true)) {
        around_.uplink.amend([&](api::Report& report) {
          report.notices.push_back(
              fmt::format("its results could not be saved while it ran: {}", error.what()));
        });
      }
    }
  }
}

void Monitor::answer_root_requests(const std::stop_token& stop) try {
  api::Client client =
      runner_client(around_.ticket, [&](Duration) { return !stop.stop_requested(); });
  int answered = 0;
  do {
    const int request = around_.uplink.orders().save_root;
    if (request == std::exchange(answered, request)) continue;
    const SavedRoot root =
        save_root(*around_.enclosure, client, {.request = request}, true, [&](Bytes) {
          if (stop.stop_requested()) throw Cancelled{};
        });
    if (!stop.stop_requested())
      around_.uplink.amend([&](api::Report& report) { report.root = root; });
  } while (pause_for(tick, stop));
} catch (const Cancelled&) {
  // The job has ended, and the runner saves its root once more.
}

void Monitor::answer_save_requests(const std::stop_token& stop) try {
  api::Client client =
      runner_client(around_.ticket, [&](Duration) { return !stop.stop_requested(); });
  int answered = 0;
  do {
    const int request = around_.uplink.orders().save_results;
    if (request == std::exchange(answered, request)) continue;
    std::string problem;
    try {
      const std::scoped_lock lock{saving_};
      around_.harvest.save_running(client, [&] {
        if (stop.stop_requested()) throw Cancelled{};
      });
    } catch (const std::exception& failure) {
      problem = failure.what();
    }
    around_.uplink.amend([&](api::Report& report) {
      report.saves_answered = request;
      report.save_problem = problem;
    });
  } while (pause_for(tick, stop));
} catch (const Cancelled&) {
  // The job has ended, and the runner saves its results once more.
}

}  // namespace sortie

#include "runner/runner.hpp"

#include <csignal>

#include "base/files.hpp"
#include "runner/abroad.hpp"
#include "runner/delivery.hpp"
#include "runner/execution.hpp"
#include "runner/metrics_file.hpp"
#include "sandbox/host_user.hpp"
#include "sandbox/namespaces.hpp"

namespace sortie {
namespace {

// In the place of a runner that has died.
void recover(AttemptOnNode& at) {
  at.node.kill_leftovers(at.ticket.attempt);
  at.report = at.spool.load();
  if (!at.report.started_at) at.report.started_at = at.job.started_at;
  if (at.report.ending) return;
  at.report.ending = {.cause = Cause::lost, .at = now()};
  // Where the series has been cut, it is not known how many rows it has had.
  int64_t rows = 0, bytes = 0;
  bool cut = false;
  at.spool.series().take_over([&](const api::LogRecord& record) {
    cut |= record.position() != std::exchange(bytes, record.position() + std::ssize(record.bytes));
    if (record.stream == api::metrics_stream) rows += std::ssize(take_metric_rows(record.bytes));
  });
  MetricsFile metrics{at.workspace.metrics_file(), at.spool.series()};
  metrics.pass_over(cut ? INT64_MAX : rows);
  metrics.finish(at.report.metrics, at.report.notices);
}

void clear_up(AttemptOnNode& at, bool stands_by) {
  if (at.clearing.valid()) at.clearing.wait();
  at.workspace.retire();
  if (at.enclosure) at.enclosure->discard();
  if (at.enclosure) at.enclosure->secure_layers();
  stands_by ? at.node.wipe_run(at.ticket.attempt) : remove_tree(at.node.run(at.ticket.attempt));
}

}  // namespace

std::unique_ptr<InitProcess> run_attempt(const api::Ticket& ticket, bool may_stand_by,
                                         std::unique_ptr<InitProcess> init) {
  // The folders above keep others out. Within an image, other users than root have to get in.
  umask(022);
  std::optional<Error> unable;
  // From a user namespace of its own it could no longer tell them by their variables.
  if (ticket.contained && ticket.collect)
    NodeFolder{ticket.node_folder}.kill_leftovers(ticket.attempt);
  try {
    if (ticket.host_user) become_host_user(*ticket.host_user);
    if (ticket.contained) become_root();
  } catch (const Error& error) {
    unable = error;
  }
  // Before any thread starts, so that all of them leave these signals to the descriptor.
  const Fd signals = signal_descriptor({SIGTERM, SIGINT, SIGHUP});
  if (ticket.abroad) keep_forewarnings();
  const NodeFolder node{ticket.node_folder};
  // One that holds its label's lock has no rival for the job's folder, and need not wait to use it.
  Uplink uplink{ticket, node.run(ticket.attempt), may_stand_by};
  std::optional<Supervisor> supervisor;
  if (!ticket.collect) supervisor.emplace(ticket, std::move(init));
  const auto assigned = [&](const Uplink::News& news) {
    return may_stand_by ? news.assignment != nullptr : news.claimed;
  };
  api::Assignment job = *uplink.await(signals.get(), assigned).value_or(Uplink::News{}).assignment;
  if (ticket.abroad) settle_abroad(ticket, job);
  AttemptOnNode attempt{ticket, job, uplink, signals.get()};
  if (supervisor) {
    execute(attempt, *supervisor, unable);
  } else {
    recover(attempt);
  }
  deliver(attempt);
  init = supervisor && may_stand_by ? supervisor->spare_init() : nullptr;
  supervisor.reset();
  clear_up(attempt, init != nullptr);
  return init;
}

}  // namespace sortie

#include "runner/execution.hpp"

#include <poll.h>

#include "api/late_log.hpp"
#include "api/transfer.hpp"
#include "runner/abroad.hpp"
#include "runner/command.hpp"
#include "runner/gathering.hpp"
#include "runner/inputs.hpp"
#include "runner/monitor.hpp"
#include "runner/outfit.hpp"
#include "runner/setup.hpp"
#include "runner/spares.hpp"

namespace sortie {
namespace {

constexpr auto longest_wait_to_start = 1h;

// When this machine started, by the wall clock. It moves only if that is stepped.
TimePoint boot_time() {
  timespec up{};
  clock_gettime(CLOCK_BOOTTIME, &up);
  return now() - std::chrono::seconds{up.tv_sec} - Duration{up.tv_nsec / 1000};
}

// Thrown through a transfer that is no longer wanted.
struct Cancelled {
  Cause cause;
};

class Execution {
 public:
  explicit Execution(AttemptOnNode& attempt)
      : at_(attempt),
        client_(runner_client(at_.ticket, [this](Duration) { return keep_waiting(); })) {}

  void run(Supervisor& supervisor, const std::optional<Error>& unable) {
    const auto problem = unable ? reason_from(*unable) : at_.job.problem;
    Strings secrets;
    for (const auto& [name, value] : at_.job.secrets) secrets.push_back(value);
    if (!at_.job.port_token.empty()) secrets.push_back(at_.job.port_token);
    at_.spool.mask(secrets);
    Ending ending = problem ? Ending{.cause = Cause::not_started, .at = now(), .problem = problem}
                            : try_command(supervisor);
    at_.spool.unmask(at_.report);
    if (at_.ticket.abroad && ending.problem && ending.problem->code == "not_found" &&
        ending.problem->hint.empty() && (at_.job.spec.here || !at_.job.spec.mounts.empty()))
      ending.problem->hint =
          fmt::format("--here and --mount need a path that the node, {}, can see", host_name());
    if (ending.cause == Cause::exited && ending.exit_code != 0) {
      ending.last_output = at_.spool.last_output();
      ending.crlf_script = crlf_script_;
    }
    at_.report.ending = std::move(ending);
    // Only a collector reads this copy.
    api::Report left = at_.report;
    if (!at_.spool.log().flushed())
      left.notices.push_back(api::lost_log_notice(at_.job.attempt, at_.ticket.node));
    at_.spool.save(left);
  }

 private:
  Ending try_command(Supervisor& supervisor) {
    try {
      return run_command(supervisor);
    } catch (const Cancelled& cancelled) {
      // The attempt is still free for another runner.
      if (!at_.uplink.news().claimed) throw Error{Code::unreachable, "it was told to end"};
      return {.cause = cancelled.cause, .at = now()};
    } catch (const Apart& apart) {
      return {.cause = Cause::not_started, .at = now(), .problem = apart.reason};
    } catch (const Error& error) {
      if (at_.report.started_at || at_.uplink.news().dismissal) throw;
      return {.cause = Cause::not_started,
              .at = now(),
              .problem = reason_from(error.at("its files could not be laid out"))};
    }
  }

  // The inputs stay in use until no process of the job is left.
  Ending run_command(Supervisor& supervisor) {
    Strings notices = at_.rented != nullptr ? at_.rented->notices : Strings{};
    patiently([&] { at_.workspace.prepare(client_, fetching().progress); });
    if (at_.job.image) {
      std::variant<ImageContent, Ending> image = *at_.job.image;
      if (!at_.job.spec.setup.empty())
        image = set_up_image({at_.ticket,
                              at_.workspace,
                              supervisor,
                              {at_.job, at_.uplink, at_.spool, at_.signals},
                              fetching(),
                              notices,
                              at_.clearing});
      if (const auto* failure = std::get_if<Ending>(&image)) return *failure;
      patiently([&] {
        at_.enclosure.emplace(at_.ticket, at_.job, std::get<ImageContent>(image), "container",
                              fetching());
      });
    } else if (at_.job.confinement) {
      at_.enclosure.emplace(at_.ticket, at_.job, std::nullopt, "container", fetching());
    }
    Inputs inputs;
    const Outfit outfit{at_.ticket, at_.job, at_.workspace};
    patiently([&] {
      outfit.prepare(fetching());
      inputs = complete_workspace();
    });
    check_wanted();

    Gathering gathering{at_.ticket, at_.job};
    gathering.meet(at_.uplink, at_.report, fetching().wait);
    Doorway doorway{{at_.ticket, at_.job, at_.workspace, at_.uplink}};
    Command command = doorway.command(gathering.as_launched(at_.job), notices);
    gathering.add_variables(command);
    command.inputs = inputs.mounts;
    if (auto booted = outfit.add_to(command, gathering.peers(), notices)) {
      Strings said;
      command.arguments = doorway.command(gathering.as_launched(*booted), said).arguments;
    }
    crlf_script_ = find_crlf_script(at_.job.spec, at_.workspace.working_folder());
    if (!crlf_script_.empty())
      notices.push_back(
          fmt::format("{} has Windows line ends (CRLF), which a shell takes for part of each line",
                      printable(crlf_script_)));
    std::optional<Monitor> monitor;
    TimePoint booted_at;
    const auto on_start = [&](const Started& started) {
      booted_at = boot_time();
      at_.report = {.started_at = now(), .notices = started.notices};
      std::ranges::copy(notices, std::back_inserter(at_.report.notices));
      at_.spool.save(at_.report);
      at_.uplink.report(at_.report);
      doorway.begin_watching();
      monitor.emplace(Monitor::Surroundings{
          at_.ticket, at_.job, at_.workspace, at_.harvest, at_.spool, at_.uplink,
          at_.job.image ? &at_.enclosure.value() : nullptr, started.spent});
    };
    await_claim();
    // Should this runner die before it learns of the start, a collector still looks for results.
    at_.spool.save({.started_at = now()});
    const Supervisor::Surroundings around{
        at_.job,  at_.uplink, at_.spool, at_.signals,
        on_start, false,      &doorway,  [&] { monitor.value().start(); }};
    Ending ending = at_.enclosure ? at_.enclosure->run(std::move(command), at_.workspace,
                                                       at_.job.devices, supervisor, around)
                                  : supervisor.run(std::move(command), around);
    if (monitor) monitor->finish(at_.report);
    if (const Duration step = boot_time() - booted_at; at_.report.started_at && abs(step) > 1s)
      *at_.report.started_at += step;
    outfit.note_dropped(at_.report.notices);
    at_.report.ready = false;
    if (at_.ticket.abroad && ending.cause == Cause::exited && is_being_ended(at_.signals))
      ending.cause = Cause::interrupted;
    if (ending.exit_code == 0 && ending.strain.memory_kills > 0)
      at_.report.notices.emplace_back(
          "the out-of-memory killer ended a process of it at its --memory, although the command "
          "succeeded");
    return ending;
  }

  // A full disk or an outage of the store holds a job up, rather than failing the whole queue.
  void patiently(const std::function<void()>& prepare) {
    const auto deadline = Steady::now() + longest_wait_to_start;
    for (Backoff pause{200ms, 5s};;) {
      try {
        return prepare();
      } catch (const Error& error) {
        const bool full = error.code() == Code::no_space;
        if ((!full && error.code() != Code::store_unavailable) || Steady::now() > deadline) throw;
        if (full) {
          at_.workspace.clear();
          drop_spares(at_.node, at_.workspace.folder());
        }
        wait(reason_from(
                 error.at(full ? "it waits for room on a full disk" : "it waits for the store")),
             pause.next());
      }
    }
  }

  InputSurroundings fetching() {
    return {client_, [this](Bytes) { check_wanted(); }, std::bind_front(&Execution::wait, this)};
  }

  Inputs complete_workspace() {
    const Progress progress = fetching().progress;
    if (!at_.workspace.is_prepared()) at_.workspace.prepare(client_, progress);
    if (at_.job.resume) {
      api::RemoteSource source{client_, at_.ticket.job, *at_.job.resume};
      Download download{source, progress};
      at_.workspace.restore(download, *at_.job.resume);
      at_.harvest.recall(download, *at_.job.resume);
    }
    return gather_inputs(at_.ticket, at_.job, at_.workspace, fetching());
  }

  void wait(const Reason& reason, Duration pause) {
    if (!at_.report.waiting || at_.report.waiting->code != reason.code || pause == 0s) {
      at_.report.waiting = reason;
      at_.uplink.report(at_.report);
    }
    await_news(Steady::now() + pause);
    check_wanted();
  }

  void await_claim() {
    while (!check_wanted().claimed) await_news(std::nullopt);
  }

  void await_news(std::optional<Steady::time_point> deadline) const {
    std::array<pollfd, 2> watched{{{at_.uplink.news_fd(), POLLIN, 0}, {at_.signals, POLLIN, 0}}};
    poll(watched.data(), watched.size(), poll_timeout(deadline));
  }

  Uplink::News check_wanted() {
    Uplink::News news = at_.uplink.news();
    if (news.dismissal && news.dismissal->code() == Code::unreachable) throw Error{*news.dismissal};
    if (news.orders.stop || news.dismissal) throw Cancelled{Cause::stopped};
    // Several threads may be fetching, and each has to learn of it.
    if (take_signal(at_.signals) != 0) interrupted_ = true;
    if (interrupted_) throw Cancelled{Cause::interrupted};
    return news;
  }

  bool keep_waiting() {
    check_wanted();
    return !at_.uplink.news().dismissal && !wait_for(at_.signals, POLLIN, Steady::now());
  }

  AttemptOnNode& at_;
  api::Client client_;
  std::string crlf_script_;
  std::atomic<bool> interrupted_ = false;
};

}  // namespace

void execute(AttemptOnNode& attempt, Supervisor& supervisor, const std::optional<Error>& unable) {
  Execution{attempt}.run(supervisor, unable);
}

}  // namespace sortie

#include "runner/supervisor.hpp"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <memory>
#include <variant>

#include "base/files.hpp"
#include "sandbox/leftovers.hpp"
#include "sandbox/mounts.hpp"
#include "sandbox/network.hpp"

namespace sortie {

using api::LogStream;

// On a team's server, where it holds the job's part of the pool without being charged.
constexpr Duration longest_shared_setup = 1h;

// A longer job gains nothing worth having from a runner that stands by, and may leave it larger.
constexpr Duration longest_brief_job = 1s;

// A command that ends sooner is spared the cost of being watched.
constexpr Duration moment = 20ms;

Supervisor::Supervisor(const api::Ticket& ticket, std::unique_ptr<InitProcess> init)
    : node_(ticket.node_folder),
      attempt_(ticket.attempt),
      abroad_(ticket.abroad),
      init_(std::move(init)) {
  adopt_orphans();  // init may be killed
  // A container's processes end with its first, and need no group to be found by.
  if (ticket.contained) return;
  if (!init_) init_ = std::make_unique<InitProcess>();
  if (abroad_) return;  // its engine has made it one
  cgroup_ = Cgroup::create("sortie-" + attempt_.str());
  if (cgroup_ && !node_.note_cgroup(attempt_, cgroup_->path()))
    std::exchange(cgroup_, std::nullopt)->destroy();
}

Supervisor::~Supervisor() {
  if (!spared_) end_all();
  if (cgroup_) cgroup_->destroy();
}

bool Supervisor::is_brief() const { return Steady::now() < born_ + longest_brief_job; }

std::unique_ptr<InitProcess> Supervisor::spare_init() {
  spared_ = course_.untouched && is_brief() && init_->renew();
  return spared_ ? std::move(init_) : nullptr;
}

void Supervisor::end_all() {
  if (init_) init_->end();
  kill_descendants(cgroup_ ? cgroup_->path() : "");
}

void Supervisor::hear_init(const Restraints& restraints, const Surroundings& around) {
  std::array<char, 16 * KiB> buffer;
  const ssize_t got = read(init_->socket.get(), buffer.data(), buffer.size());
  if (got <= 0) {
    end_all();
    course_.hung_up = true;
    // A confined command can bring its init down, and must not be refunded for that.
    course_.ending = course_.started && around.job.confinement ? Ending{.signal = SIGKILL}
                                                               : Ending{.cause = Cause::lost};
    return;
  }
  course_.frames.feed({buffer.data(), static_cast<size_t>(got)});
  while (const auto frame = course_.frames.next()) {
    if (frame->type == init_frame::started) {
      course_.started = Steady::now();
      course_.lasts_at = *course_.started + moment;
      auto started = from_json<Started>(frame->body);
      std::ranges::copy(restraints.notices(), std::back_inserter(started.notices));
      if (around.doorway != nullptr) around.doorway->open(started.notices);
      around.on_start(started);
    }
    if (frame->type == init_frame::exited) course_.exited = now();
    if (frame->type == init_frame::ended) course_.ending = from_json<Ending>(frame->body);
  }
}

bool Supervisor::copy_output(LogStream stream, const Surroundings& around) {
  Fd& pipe = init_->output[static_cast<size_t>(stream)];
  std::array<char, api::largest_log_record> buffer;
  const ssize_t got = pipe ? read(pipe.get(), buffer.data(), buffer.size()) : -1;
  // A terminal says so with an error.
  if (got == 0 || (got < 0 && errno == EIO)) pipe.close();
  if (got <= 0) return false;
  // A command that fills its pipe is given a larger one, so that the two take fewer turns.
  if (got == std::ssize(buffer) &&
      !std::exchange(course_.widened[static_cast<size_t>(stream)], true))
    fcntl(pipe.get(), F_SETPIPE_SZ, static_cast<int>(256 * KiB));
  around.spool.append(stream, {buffer.data(), static_cast<size_t>(got)});
  around.uplink.spool_grew();
  return true;
}

void Supervisor::stop(Cause cause) {
  if (course_.stopped_for || course_.exited || course_.ending) return;
  course_.stopped_for = cause;
  course_.abandon_at = Steady::now() + 2s;
  init_->tell(init_frame::terminate, "");
}

// Returns when it is next due, if ever.
std::optional<Steady::time_point> Supervisor::heed(const Uplink::News& news,
                                                   const Surroundings& around) {
  if (news.dismissal) {
    if (!course_.started) init_->kill();
    throw Error{*news.dismissal};
  }
  if (news.orders.stop) stop(Cause::stopped);
  auto time = news.orders.time;
  if (around.one_stream && around.job.confinement)
    time = std::min(time.value_or(longest_shared_setup), longest_shared_setup);
  if (course_.started && time && !course_.stopped_for) {
    if (const auto limit = *course_.started + *time; Steady::now() < limit) return limit;
    stop(Cause::timed_out);
  }
  // A runtime or one of its hooks may hang, and a confined command may have hobbled its init.
  if (!course_.abandon_at || (course_.started && !around.job.confinement)) return std::nullopt;
  const auto deadline = *course_.abandon_at + (course_.started ? around.job.spec.grace + 3s : 0s);
  if (Steady::now() < deadline) return deadline;
  init_->kill();
  end_all();
  course_.ending = {.signal = course_.started ? std::optional{SIGKILL} : std::nullopt};
  return std::nullopt;
}

Restraints Supervisor::restrain(const api::Assignment& job) const {
  return {abroad_ ? Restraints::Wish{}
                  : Restraints::Wish{job.spec.cpus, job.spec.memory, job.spec.processes},
          "sortie-limits-" + attempt_.str(),
          {job.machine.cgroup},
          [this](const std::string& group) { node_.note_cgroup(attempt_, group); }};
}

bool Supervisor::isolate(const Command& command) {
  const std::vector<int> ports = loopback_proxies(command.environment);
  const std::string folder = node_.run(attempt_);
  for (const std::string& helper : find_network_helpers(ports)) {
    try {
      replace_file(join_path(folder, "resolv.conf"), resolver_settings(), Sync::no);
      init_->fetch({.task = Task::isolate, .resolver = join_path(folder, "resolv.conf")});
      if (serve_network(helper, init_->pid(), folder, ports)) return true;
    } catch (const Error&) {
      // The machine allows no namespace.
    }
    // There is no way back out of one.
    end_all();
    init_ = std::make_unique<InitProcess>();
  }
  return false;
}

Ending Supervisor::run(Command command, const Surroundings& around) {
  Restraints restraints = restrain(around.job);
  if (cgroup_) command.cgroup = cgroup_->path();
  command.restraints = restraints.entrances();
  const bool own_network =
      !command.network || (around.job.spec.port && around.job.spec.nodes == 1 &&
                           ((abroad_ && abroad_->in_pod) || isolate(command)));
  // A vendor's tool, which samples the devices, may leave processes of its own.
  const bool plain = needs_no_mounts(command) && around.job.devices.empty() && !abroad_;
  Ending ending = follow(std::move(command), own_network, restraints, around);
  course_.untouched = plain && ending.cause == Cause::exited && is_brief();
  if (!course_.untouched) init_->hang_up();
  return ending;
}

std::variant<Ending, Supervisor::Stillborn> Supervisor::run(Command command,
                                                            const Container& container,
                                                            const Surroundings& around) {
  end_all();
  Restraints restraints = restrain(around.job);
  const Strings entrances = restraints.entrances();
  init_ = std::make_unique<InitProcess>(container, entrances, around.one_stream);
  for (size_t i = 0; i < entrances.size(); ++i)
    command.restraints.push_back(InitProcess::entrance_inside(i));
  Ending ending = follow(std::move(command), !container.network || container.has_own_network(),
                         restraints, around);
  if (course_.started || !course_.hung_up) return ending;
  if (course_.stopped_for) return Ending{.cause = *course_.stopped_for, .at = now()};
  return Stillborn{init_->end(), init_->complaint()};
}

Ending Supervisor::follow(Command command, bool own_network, Restraints& restraints,
                          const Surroundings& around) {
  course_ = {};
  const Doorway::Closing closing{around.doorway};
  Fd input =
      around.doorway != nullptr ? around.doorway->prepare(command, *init_, own_network) : Fd{};
  init_->tell(init_frame::command, to_json(command),
              input ? std::vector{input.get()} : std::vector<int>{});
  input.close();
  for (Uplink::News news = around.uplink.news(); !course_.ending;) {
    auto deadline = heed(news, around);
    if (course_.ending) break;
    if (course_.lasts_at && Steady::now() >= *course_.lasts_at) {
      course_.lasts_at.reset();
      restraints.watch_machine();
      around.on_lasting();
    }
    if (const auto next = around.spool.log().flushed() || course_.lasts_at ? course_.lasts_at
                                                                           : Steady::now() + 1s)
      deadline = std::min(deadline.value_or(*next), *next);
    std::array<pollfd, 5> watched{{{init_->output[0].get(), POLLIN, 0},
                                   {init_->output[1].get(), POLLIN, 0},
                                   {init_->socket.get(), POLLIN, 0},
                                   {around.signals, POLLIN, 0},
                                   {around.uplink.news_fd(), POLLIN, 0}}};
    if (poll(watched.data(), watched.size(), poll_timeout(deadline)) == 0 &&
        around.spool.log().try_flush())
      around.uplink.spool_grew();
    if (watched[0].revents != 0) copy_output(LogStream::out, around);
    if (watched[1].revents != 0) copy_output(LogStream::error, around);
    if (watched[3].revents != 0 && take_signal(around.signals) != 0) stop(Cause::interrupted);
    if (watched[2].revents != 0) hear_init(restraints, around);
    if (watched[4].revents != 0) news = around.uplink.news();
  }
  // No more than a pipe can hold: a process outside the job may have been handed its end.
  for (const LogStream stream : {LogStream::out, LogStream::error}) {
    for (int left = 64; left > 0 && copy_output(stream, around); --left) {
    }
  }
  Ending ending = course_.ending.value();
  if (ending.cause == Cause::exited) ending.cause = course_.stopped_for.value_or(Cause::exited);
  // The node that failed first may be the last to be rid of its other processes.
  ending.at =
      around.job.spec.nodes > 1 && is_failure(ending) ? course_.exited.value_or(now()) : now();
  if (ending.exit_code != 0 || around.job.spec.memory) {
    const bool shm_full = ending.strain.shm_full;
    ending.strain = restraints.strain();
    ending.strain.shm_full = shm_full;
  }
  return ending;
}

}  // namespace sortie

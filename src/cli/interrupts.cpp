#include "cli/interrupts.hpp"

#include <poll.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>

#include "cli/terminal.hpp"

namespace sortie::cli {

struct StopOnInterrupt::Shared {
  Fd signals = signal_descriptor({SIGINT});
  Bell closing;
  // By the thread as it first wakes, or else by the destructor, which then need not wait for it.
  std::atomic<bool> taken = false;

  void await() const {
    std::array<pollfd, 2> watched{{{signals.get(), POLLIN, 0}, {closing.fd(), POLLIN, 0}}};
    while (poll(watched.data(), watched.size(), -1) < 0) {
    }
  }
};

StopOnInterrupt::StopOnInterrupt() : shared_(std::make_shared<Shared>()) {}

StopOnInterrupt::~StopOnInterrupt() {
  const bool at_work = shared_->taken.exchange(true);
  shared_->closing.ring();
  if (thread_.joinable()) at_work ? thread_.join() : thread_.detach();
  take_signal(shared_->signals.get());
  sigset_t interrupt;
  sigemptyset(&interrupt);
  sigaddset(&interrupt, SIGINT);
  pthread_sigmask(SIG_UNBLOCK, &interrupt, nullptr);
}

void StopOnInterrupt::watch(Session& session, const std::vector<JobId>& jobs) {
  thread_ = std::jthread{[&session, jobs, shared = shared_] {
    shared->await();
    if (shared->taken.exchange(true) || take_signal(shared->signals.get()) == 0) return;
    notice(fmt::format("stopping {} {}; Ctrl-C again leaves without waiting for it",
                       jobs.size() > 1 ? "sweep" : "job", jobs.front().count));
    try {
      api::Client client = session.new_client(Session::Starting::whenever_needed);
      // The newest first, so that none starts in the room that an older one leaves.
      for (auto job = jobs.rbegin(); job != jobs.rend(); ++job)
        client.call({"POST", api::job_path(*job, "/stop")});
    } catch (const std::exception& failure) {
      print_error(as_error(failure).at("the job could not be stopped"));
    }
    shared->await();
    if (take_signal(shared->signals.get()) != 0) _exit(128 + SIGINT);
  }};
}

}  // namespace sortie::cli

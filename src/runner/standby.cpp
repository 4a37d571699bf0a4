#include "runner/standby.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>

#include <array>
#include <csignal>
#include <cstring>

#include "base/files.hpp"
#include "runner/runner.hpp"
#include "sandbox/descriptors.hpp"
#include "sandbox/leftovers.hpp"
#include "sandbox/node_folder.hpp"
#include "sandbox/standby.hpp"

namespace sortie {
namespace {

class Standby {
 public:
  explicit Standby(std::span<char*> arguments)
      : title_(arguments[1], arguments.back() + strlen(arguments.back())) {
    fcntl(line_.get(), F_SETFD, FD_CLOEXEC);
  }

  void appear_as(const api::Ticket& ticket) const {
    appear_as("sortie-runner", fmt::format("job{}{}", '\0', ticket.job.count),
              ticket.attempt.str());
  }

  // Nothing if the pool hangs up, init ends, or the runner is told to.
  std::optional<api::Ticket> await(const api::Ticket& last, const InitProcess& init,
                                   Fd& lock) const {
    appear_as("sortie-standby", "standby", "");
    lock.close();
    const Fd signals = signal_descriptor({SIGTERM, SIGINT, SIGHUP});
    if (!send_descriptors(line_.get(), "ready", {})) {
      remove_tree(NodeFolder{last.node_folder}.run(last.attempt));
      return std::nullopt;
    }
    std::array<pollfd, 3> watched{
        {{line_.get(), POLLIN, 0}, {init.socket.get(), POLLIN, 0}, {signals.get(), POLLIN, 0}}};
    while (poll(watched.data(), watched.size(), -1) < 0 && errno == EINTR) {
    }
    if (watched[1].revents != 0 || watched[2].revents != 0) return std::nullopt;
    std::array<char, 64 * KiB> text;
    std::deque<Fd> given;
    const ssize_t got = receive_descriptors(line_.get(), text, given);
    lock = take_first(given);
    if (!lock) return std::nullopt;
    return from_json<api::Ticket>({text.data(), static_cast<size_t>(got)});
  }

 private:
  void appear_as(const char* name, std::string_view title, std::string_view attempt) const {
    prctl(PR_SET_NAME, name);
    std::ranges::fill(title_, '\0');
    title.copy(title_.data(), title_.size());
    mark_self(attempt);
  }

  Fd line_{standby_descriptor};
  std::span<char> title_;
};

}  // namespace

void run_attempts(api::Ticket ticket, std::span<char*> arguments) {
  fcntl(run_lock_descriptor, F_SETFD, FD_CLOEXEC);
  if (arguments.back() != standby_flag) {
    run_attempt(ticket, false, nullptr);
    return;
  }
  const Standby standby{arguments};
  Fd lock{run_lock_descriptor};
  for (std::unique_ptr<InitProcess> init;;) {
    standby.appear_as(ticket);
    init = run_attempt(ticket, true, std::move(init));
    auto next = init ? standby.await(ticket, *init, lock) : std::nullopt;
    if (!next) return;
    ticket = std::move(*next);
  }
}

}  // namespace sortie

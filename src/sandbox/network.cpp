#include "sandbox/network.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "base/error.hpp"
#include "base/fd.hpp"
#include "base/files.hpp"
#include "base/paths.hpp"
#include "base/process.hpp"
#include "sandbox/container.hpp"
#include "sandbox/namespaces.hpp"

namespace sortie {
namespace {

constexpr const char* resolver = "10.0.2.3";

// Each writes to `sign` once the network is up.
Strings helper_command(const std::string& helper, int sign) {
  // pasta drops the capabilities that it would need to open these by their own paths.
  const std::string target = "/proc/self/fd/0";
  if (base_name(helper) != "pasta")
    return {helper,
            "--configure",
            "--mtu=65520",
            "--disable-host-loopback",
            "--enable-seccomp",
            fmt::format("--ready-fd={}", sign),
            "--netns-type=path",
            target,
            "tap0"};
  return {helper,
          "--foreground",
          "--quiet",
          "--config-net",
          "--no-map-gw",
          "-t",
          "none",
          "-u",
          "none",
          "-T",
          "none",
          "-U",
          "none",
          "--dns-forward",
          resolver,
          "--runas",
          "0",
          "--pid",
          fmt::format("/proc/self/fd/{}", sign),
          "--no-netns-quit",
          "--netns-only",
          "--netns",
          target};
}

// crun waits for all its children, so the helper must not be one. This returns in a new process;
// the old one stays to end the helper after it, and to pass its status on.
void go_on_beside(pid_t helper) {
  const pid_t next = fork();
  if (next < 0) throw system_error("start a process");
  if (next == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    return;
  }
  close_inherited_descriptors(-1);
  const int status = wait_for_child(next);
  kill(helper, SIGKILL);
  wait_for_child(helper);
  _exit(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
}

}  // namespace

Strings find_network_helpers() { return find_tools({"pasta", "slirp4netns"}); }

void enter_own_network(const std::string& helper, const std::string& scratch) {
  const Fd sign = open_file(join_path(scratch, "network"), O_RDWR | O_CREAT | O_TRUNC);
  const Strings command = helper_command(helper, sign.get());
  const std::string own_network = fmt::format("/proc/{}/ns/net", getpid());
  Pipe go = make_pipe();
  const pid_t child = helper.empty() ? -1 : fork();
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    go.write.close();
    char nothing = 0;
    if (read(go.read.get(), &nothing, 1) != 0 ||
        dup2(open(own_network.c_str(), O_RDONLY), STDIN_FILENO) < 0)
      _exit(1);
    close_inherited_descriptors(sign.get());
    fcntl(sign.get(), F_SETFD, 0);
    execv(helper.c_str(), c_strings(command).data());
    _exit(1);
  }
  if (unshare(CLONE_NEWNET) != 0) throw system_error("enter a network namespace");
  raise_loopback();
  write_setting("/proc/sys/net/ipv4/ip_unprivileged_port_start", "0");
  go.write.close();
  for (const auto deadline = Steady::now() + 10s;
       !helper.empty() && status_of(sign.get()).st_size == 0; std::this_thread::sleep_for(500us)) {
    if (child < 0 || waitpid(child, nullptr, WNOHANG) != 0 || Steady::now() > deadline)
      throw Error{Code::system, fmt::format("{} did not start", base_name(helper))};
  }
  if (child > 0) go_on_beside(child);
}

std::string resolver_settings() {
  std::string settings = fmt::format("nameserver {}\n", resolver);
  const std::string own = read_file("/etc/resolv.conf").value_or("");
  for (const std::string_view line : split(own, '\n')) {
    if (line.starts_with("search") || line.starts_with("domain") || line.starts_with("options"))
      settings.append(line).append("\n");
  }
  return settings;
}

}  // namespace sortie

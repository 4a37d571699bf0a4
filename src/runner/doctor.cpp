#include "runner/doctor.hpp"

#include <fmt/format.h>
#include <poll.h>
#include <sched.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <span>

#include "base/files.hpp"
#include "base/program.hpp"
#include "runner/init_process.hpp"
#include "sandbox/host_user.hpp"
#include "sandbox/init.hpp"
#include "sandbox/namespaces.hpp"
#include "sandbox/network.hpp"
#include "sandbox/restraints.hpp"

namespace sortie {
namespace {

Finding examine_limits(const api::MachineSettings& settings) {
  const Restraints trial{{Cpus{Cpus::scale}, Bytes{GiB}, 100},
                         "sortie-trial-" + random_hex(8),
                         {settings.cgroup},
                         [](const std::string&) {}};
  if (trial.notices().empty())
    return {"limits", Health::ok, "--cpus, --memory and --processes are enforced"};
  const std::string& notice = trial.notices().front();
  return {
      "limits", Health::warning, notice.substr(0, notice.find(';')),
      "with systemd, start the server as: systemd-run --user -p Delegate=yes sortied; or have an "
      "administrator give you a control group, and name it as the pool's 'cgroup' in server.yaml"};
}

Finding examine_namespaces() {
  if (namespaces_allowed(CLONE_NEWNET))
    return {"namespaces", Health::ok, "read-only mounts, --shm and --network off work"};
  return {"namespaces", Health::warning,
          namespaces_allowed()
              ? "--network off is refused, as you may make no network namespace"
              : "you may make no mount namespace, so mounts are links that protect nothing, --shm "
                "is not enforced, and --network off is refused",
          "an administrator can allow them with the settings user.max_user_namespaces and "
          "user.max_net_namespaces"};
}

Finding examine_shared_memory() {
  const Bytes size = is_folder("/dev/shm") ? disk_size("/dev/shm") : Bytes{};
  if (size >= Bytes{GiB})
    return {"/dev/shm", Health::ok, fmt::format("it holds {}", to_text(size))};
  return {"/dev/shm", Health::warning,
          fmt::format("it holds {}, which is little for data loaders", to_text(size)),
          "give jobs their own, as with --shm 8G"};
}

Finding examine_users() {
  if (has_many_users()) return {"users", Health::ok, "files in images keep their owners"};
  return {
      "users", Health::warning,
      "in an image all files belong to root, and changing the user does nothing; pip and apt work "
      "all the same",
      "an administrator can install newuidmap and give you a range in /etc/subuid and /etc/subgid"};
}

struct Trial {
  int status;
  std::string complaint;
};

// An empty image will do, since init is mounted into it, and ends when the runner hangs up.
Trial try_container(const std::string& parent, Container container, bool overlay) {
  const TemporaryFolder folder{parent};
  container.bundle = folder.path() + "/bundle";
  container.shm = {MiB};
  if (overlay) make_folders(container.layers.emplace_back(folder.path() + "/layer"), 0755);
  InitProcess init{container, {}, false};
  init.socket.close();
  if (!wait_for(init.output[0].get(), POLLIN, Steady::now() + 10s)) init.kill();
  return {init.end(), init.complaint()};
}

void examine_confinement(const std::string& folder, const api::MachineSettings& settings,
                         bool nested, std::vector<Finding>& findings) {
  const Confinement confinement;
  const Strings runtimes = find_runtimes(settings.runtime);
  const auto attempt = [&](const std::string& helper) {
    Strings complaints;
    for (const std::string& runtime : runtimes) {
      Trial trial = try_container(folder,
                                  {.runtime = runtime,
                                   .confinement = &confinement,
                                   .nested = nested,
                                   .network_helper = helper},
                                  false);
      if (trial.status == 0) return trial;
      if (std::ranges::count(complaints, trial.complaint) == 0)
        complaints.push_back(trial.complaint);
    }
    return Trial{1,
                 runtimes.empty() ? no_runtime(settings.runtime).what() : join(complaints, "; ")};
  };
  if (const Trial trial = attempt(""); trial.status != 0)
    return findings.push_back({"confinement", Health::problem,
                               "no job can be confined, so all are refused: " + trial.complaint,
                               "install crun or runc, and allow user namespaces"});
  findings.push_back(
      {"confinement", Health::ok,
       nested ? "jobs run as ids that no account has, or as their mapped Unix users"
              : "jobs run as the server's own user, in namespaces that hide its files"});
  std::string complaint = "neither pasta nor slirp4netns is installed";
  for (const std::string& helper : find_network_helpers()) {
    const Trial trial = attempt(helper);
    if (trial.status == 0)
      return findings.push_back(
          {"network", Health::ok, fmt::format("jobs reach it through {}", printable(helper))});
    complaint = trial.complaint;
  }
  findings.push_back({"network", Health::warning, "jobs have none: " + complaint,
                      "install passt or slirp4netns, and let everyone open /dev/net/tun"});
}

void examine_runtimes(const std::string& folder, const api::MachineSettings& settings,
                      std::vector<Finding>& findings) {
  const Strings runtimes = find_runtimes(settings.runtime);
  if (runtimes.empty()) {
    const Error missing = no_runtime(settings.runtime);
    findings.push_back({"containers", Health::warning, missing.what(), missing.hint()});
  }
  bool overlay = true, works = false;
  const size_t first = findings.size();
  for (const std::string& runtime : runtimes) {
    Trial trial = try_container(folder, {.runtime = runtime}, overlay);
    if (overlay && WIFEXITED(trial.status) && WEXITSTATUS(trial.status) == status_no_overlay) {
      findings.push_back({"layers", Health::warning,
                          fmt::format("each job copies its whole image ({})", trial.complaint),
                          "put 'store' in server.yaml on a local disk; an ordinary user also needs "
                          "Linux 5.11 or newer"});
      overlay = false;
      trial = try_container(folder, {.runtime = runtime}, overlay);
    }
    works |= trial.status == 0;
    findings.push_back(
        trial.status == 0
            ? Finding{"containers", Health::ok, fmt::format("{} starts one", printable(runtime))}
            : Finding{"containers", Health::problem,
                      fmt::format("{} fails: {}", printable(runtime), trial.complaint),
                      "install a newer crun or runc, as from conda-forge, and name it as the "
                      "pool's 'runtime' in server.yaml"});
  }
  for (Finding& finding : std::span{findings}.subspan(first)) {
    if (works) finding.health = std::min(finding.health, Health::warning);
  }
}

}  // namespace

Checkup examine_machine(const std::string& folder, const api::MachineSettings& settings) {
  umask(022);
  Checkup checkup{{examine_limits(settings), examine_namespaces(), examine_shared_memory()}};
  try {
    if (settings.usual_user) become_host_user(*settings.usual_user);
    become_root();
    checkup.findings.push_back(examine_users());
    examine_runtimes(folder, settings, checkup.findings);
    if (settings.confines)
      examine_confinement(folder, settings, settings.usual_user.has_value(), checkup.findings);
  } catch (const Error& error) {
    checkup.findings.push_back({"containers", settings.confines ? Health::problem : Health::warning,
                                error.what(), error.hint()});
  }
  return checkup;
}

}  // namespace sortie

#include "pools/local/local_pool.hpp"

#include <sched.h>
#include <sys/socket.h>
#include <unistd.h>

#include "api/runner_protocol.hpp"
#include "base/files.hpp"
#include "base/program.hpp"
#include "devices/checkup.hpp"
#include "pools/local/device_watch.hpp"
#include "pools/local/runner_watch.hpp"
#include "sandbox/container.hpp"
#include "sandbox/descriptors.hpp"
#include "sandbox/input_cache.hpp"
#include "sandbox/leftovers.hpp"
#include "sandbox/namespaces.hpp"
#include "sandbox/standby.hpp"

namespace sortie {
namespace {

Resources machine_resources() {
  cpu_set_t allowed;
  const int64_t cpus = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                           ? CPU_COUNT(&allowed)
                           : sysconf(_SC_NPROCESSORS_ONLN);
  return {{cpus * Cpus::scale}, {sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)}};
}

// A job's environment is its submitter's, so a runner needs next to none of the server's.
Environment runner_environment() {
  Environment kept = own_environment();
  std::erase_if(kept, [](const auto& entry) {
    return entry.first != "HOME" && entry.first != "LANG" && entry.first != "USER" &&
           entry.first != "PATH" && entry.first != "LD_LIBRARY_PATH" &&
           !entry.first.ends_with("SAN_OPTIONS");
  });
  return kept;
}

class LocalPool final : public Pool {
 public:
  explicit LocalPool(LocalPoolSettings settings)
      : home_(std::move(settings.home)),
        folder_(std::move(settings.folder)),
        capacity_{settings.cpus.value_or(machine_resources().cpus),
                  settings.memory.value_or(machine_resources().memory)},
        machine_(std::move(settings.machine)),
        declared_(settings.devices.has_value()),
        watch_(folder_),
        devices_(settings.devices, machine_.probe_timeout) {
    make_folders(folder_.runs());
    remove_tree(folder_.wiped_runs());
    cache_size_ = settings.cache.value_or(Bytes{disk_size(folder_.root()).count / 2});
    for (const std::string& name : list_folder(folder_.runs())) {
      if (!AttemptId::valid(name)) continue;
      const AttemptId attempt = AttemptId::parse(name);
      watch_.add(attempt, folder_.read_label(attempt).value_or(RunLabel{}).runner);
    }
  }

  Resources capacity() const override { return capacity_; }

  void check(const JobSpec& spec, const ImageContent* image) const override {
    if ((spec.image || machine_.confines) && find_runtimes(machine_.runtime).empty())
      throw no_runtime(machine_.runtime);
    if (spec.here && !is_folder(spec.folder)) throw unseen(spec.folder);
    for (const Mount& mount : spec.mounts) {
      if (!exists(mount.source)) throw unseen(mount.source);
    }
    std::map<Digest, Bytes> copies;
    for (const AssetKind kind : asset_kinds) {
      for (const Input& input : spec.inputs(kind)) {
        if (input.path && !exists(*input.path))
          throw unseen(*input.path)
              .at(to_text(input))
              .hint("it was added in place: put it back, or mount its disk");
        if (input.snapshot) copies[*input.snapshot] = footprint_of(input);
      }
    }
    for (const Input& layer : image != nullptr ? layers_to_mount(*image) : std::vector<Input>{})
      copies[layer.snapshot.value()] = footprint_of(layer);
    Bytes needed;
    for (const auto& [snapshot, size] : copies) needed += size;
    check_cache_fits(needed, cache_size_);
  }

  std::string architecture() const override { return image_architecture(machine_name()); }
  Survey survey() const override { return devices_.survey(); }
  void ask_devices(Duration age) override { devices_.ask(age); }

  std::vector<Finding> examine() override {
    std::vector<Finding> findings = examine_devices(survey(), declared_, machine_.cdi);
    const ProgramResult result =
        run_program({.arguments = {runner_, "doctor", folder_.root(), to_json(machine_)},
                     .environment = environment_,
                     .patience = 1min});
    if (result.succeeded()) {
      std::ranges::move(from_json<Checkup>(result.output).findings, std::back_inserter(findings));
    } else {
      findings.push_back(
          {"runner", Health::problem,
           fmt::format("{} fails: {}", printable(runner_), result.complaint()),
           "keep Sortie's three programs of one release in one folder, and room on the disk"});
    }
    return findings;
  }

  Bytes cache_size() const override { return cache_size_; }

  Bytes drop_inputs_but(const std::set<Digest>& kept) override {
    return InputCache{folder_.inputs()}.drop_all_but(kept);
  }

  void clear_cache(UserId user) override { remove_owned_tree(folder_.cache(user)); }

  void launch(const Launch& launch) override {
    if (!is_plain(launch) || !take_wiped_run(launch.attempt))
      make_folders(folder_.run(launch.attempt));
    const std::string path = folder_.label(launch.attempt);
    const Fd label = open_file(path, O_RDWR | O_CREAT);
    // Locked before the runner exists, so that no crash can leave one that looks dead.
    if (!try_lock(label.get(), path)) return watch_.add(launch.attempt, std::nullopt);
    RunLabel content{.job = launch.job, .node = launch.node, .attempt = launch.attempt};
    write_label(label, content, path);
    const std::string ticket =
        to_json(api::Ticket{home_.folder(), launch.token, launch.attempt, launch.job, launch.node,
                            folder_.root(), launch.collect, launch.contained, launch.host_user});
    if (is_plain(launch))
      content.runner = watch_.hand_over(launch.attempt, ticket, label, program());
    if (!content.runner) content.runner = start_runner(launch, ticket, label);
    write_label(label, content, path);
  }

  void release(AttemptId attempt) override {
    // Also if its files resist: a later server tries again.
    if (watch_.forget(attempt)) return keep_wiped_run(attempt);
    // A runner that ends in order has removed all this itself.
    if (!exists(folder_.run(attempt))) return;
    folder_.kill_leftovers(attempt);
    if (const auto label = folder_.read_label(attempt)) {
      remove_owned_tree(folder_.job(label->job, label->node));
    }
    remove_owned_tree(folder_.run(attempt));
  }

  std::vector<Observed> list() override { return watch_.list(); }
  void watch(std::function<void()> on_change) override {
    devices_.notify(on_change);
    watch_.notify(std::move(on_change));
  }

 private:
  // Any other job changes its runner for good.
  static bool is_plain(const Launch& launch) {
    return !launch.collect && !launch.contained && !launch.host_user;
  }

  void keep_wiped_run(AttemptId attempt) {
    const std::string run = folder_.run(attempt);
    const std::string kept = join_path(folder_.wiped_runs(), attempt.str());
    if (wiped_.size() < RunnerWatch::most_standing_by &&
        (rename(run.c_str(), kept.c_str()) == 0 ||
         (mkdir(folder_.wiped_runs().c_str(), 0700) == 0 &&
          rename(run.c_str(), kept.c_str()) == 0)))
      return wiped_.push_back(kept);
    remove_tree(run);
  }

  // It fails for an attempt that has been launched before, whose folder is not empty.
  bool take_wiped_run(AttemptId attempt) {
    if (wiped_.empty()) return false;
    const bool taken = rename(wiped_.back().c_str(), folder_.run(attempt).c_str()) == 0;
    if (taken || errno == ENOENT) wiped_.pop_back();
    return taken;
  }

  // An upgrade replaces it under a running server, also behind a link.
  Stamp program() const {
    struct stat status{};
    stat(runner_.c_str(), &status);
    return stamp_of(status);
  }

  ProcessId start_runner(const Launch& launch, const std::string& ticket, const Fd& label) {
    const Fd log = try_open(AT_FDCWD, home_.log(), O_WRONLY | O_APPEND | O_CREAT);
    static_assert(run_lock_descriptor == 3 && standby_descriptor == 4);
    Spawn how{{runner_, "job", std::to_string(launch.job.count)},
              environment_,
              {-1, -1, log.get(), label.get()},
              true};
    how.environment[attempt_variable] = launch.attempt.str();
    how.environment[api::ticket_variable] = ticket;
    auto [line, other_end] = is_plain(launch) ? socket_pair(SOCK_SEQPACKET) : std::array<Fd, 2>{};
    if (line) {
      how.arguments.emplace_back(standby_flag);
      how.descriptors.push_back(other_end.get());
    }
    const Stamp started = program();
    const pid_t pid = spawn(how);
    ProcessId runner = ProcessId::of(pid).value_or(ProcessId{.pid = pid});
    watch_.add_child(launch.attempt, runner, std::move(line), started);
    return runner;
  }

  static Error unseen(const std::string& path) {
    return Error{Code::invalid, fmt::format("there is no {} on {}, where the job would run",
                                            quote(path), host_name())}
        .hint("check the path");
  }

  // Always of one length, so that the second write needs neither space nor a truncation.
  static void write_label(const Fd& file, const RunLabel& label, const std::string& path) {
    write_at(file.get(), fmt::format("{:255}\n", to_json(label)), 0, path);
  }

  api::Home home_;
  NodeFolder folder_;
  Resources capacity_;
  Bytes cache_size_;
  std::string runner_ = sibling_program("sortie-runner");
  Environment environment_ = runner_environment();
  api::MachineSettings machine_;
  bool declared_;
  Strings wiped_;
  RunnerWatch watch_;
  DeviceWatch devices_;
};

}  // namespace

std::unique_ptr<Pool> local_pool(LocalPoolSettings settings) {
  return std::make_unique<LocalPool>(std::move(settings));
}

}  // namespace sortie

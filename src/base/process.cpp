#include "base/process.hpp"

#include <poll.h>
#include <spawn.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/paths.hpp"

namespace sortie {
namespace {

const std::string& boot_id() {
  static const std::string id{trim(read_file("/proc/sys/kernel/random/boot_id").value_or(""))};
  return id;
}

}  // namespace

Environment own_environment() {
  Environment environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const size_t equals = text.find('=');
    if (equals == 0 || equals == std::string_view::npos) continue;
    environment.emplace(text.substr(0, equals), text.substr(equals + 1));
  }
  return environment;
}

std::optional<std::string> variable(const char* name) {
  const char* value = getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

Strings assignments(const Environment& environment) {
  Strings all;
  for (const auto& [name, value] : environment) all.push_back(fmt::format("{}={}", name, value));
  return all;
}

std::vector<char*> c_strings(const Strings& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::string machine_name() {
  utsname system{};
  uname(&system);
  return system.machine;
}

std::string own_program() {
  const auto path = link_target(AT_FDCWD, "/proc/self/exe");
  if (!path) throw system_error("read", "/proc/self/exe").hint("Sortie needs /proc to be mounted");
  // An upgrade, or a second fetch, has put another file in its place.
  constexpr std::string_view mark = " (deleted)";
  return path->ends_with(mark) && !exists(*path) ? path->substr(0, path->size() - mark.size())
                                                 : *path;
}

std::optional<std::string> find_program(std::string_view name, std::string_view search_path) {
  for (const std::string_view folder : split(search_path, ':')) {
    std::string path = join_path(folder.empty() ? "." : folder, name);
    if (access(path.c_str(), X_OK) == 0 && !is_folder(path)) return path;
  }
  return std::nullopt;
}

std::string sibling_program(std::string_view name) {
  const std::string folder{parent_of(own_program())};
  if (std::string beside = join_path(folder, name); exists(beside)) return beside;
  if (const auto found = find_program(name, variable("PATH").value_or(""))) {
    return real_path(*found).value_or(*found);
  }
  throw Error{Code::not_found, fmt::format("{} is neither in {} nor on the PATH", name, folder)}
      .hint("keep sortie, sortied and sortie-runner in one folder");
}

pid_t spawn(const Spawn& how) {
  const int count = std::max(3, static_cast<int>(how.descriptors.size()));
  // Copies above the targets, so that no move overwrites the source of a later one.
  std::vector<Fd> copies;
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int target = 0; target < count; ++target) {
    const auto index = static_cast<size_t>(target);
    if (index >= how.descriptors.size() || how.descriptors[index] < 0) {
      posix_spawn_file_actions_addopen(&actions, target, "/dev/null", O_RDWR, 0);
    } else {
      copies.emplace_back(fcntl(how.descriptors[index], F_DUPFD_CLOEXEC, count));
      posix_spawn_file_actions_adddup2(&actions, copies.back().get(), target);
    }
  }
  if (!how.folder.empty()) posix_spawn_file_actions_addchdir_np(&actions, how.folder.c_str());
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes,
                           static_cast<short>(POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                              (how.own_session ? POSIX_SPAWN_SETSID : 0)));
  const Strings environment = assignments(how.environment);
  Strings arguments = how.arguments;
  if (!how.name.empty()) arguments.at(0) = how.name;
  pid_t child = 0;
  const int failure = posix_spawn(&child, how.arguments.at(0).c_str(), &actions, &attributes,
                                  c_strings(arguments).data(), c_strings(environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (failure != 0) throw system_error("start", how.arguments[0], failure);
  return child;
}

int wait_for_child(pid_t child) {
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  return status;
}

void close_inherited_descriptors(int kept) {
  fcntl(kept, F_SETFD, FD_CLOEXEC);
  for (const std::string& name : list_folder("/proc/self/fd")) {
    const int64_t number = to_integer(name).value_or(-1);
    if (number > 2 && number != kept) close(static_cast<int>(number));
  }
}

void ensure_standard_descriptors() {
  for (int number = 0; number < 3; ++number) {
    if (fcntl(number, F_GETFD) < 0) open("/dev/null", O_RDWR);
  }
}

Fd signal_descriptor(std::initializer_list<int> signals) {
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : signals) sigaddset(&set, signal);
  pthread_sigmask(SIG_BLOCK, &set, nullptr);
  Fd descriptor{signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK)};
  if (!descriptor) throw system_error("watch signals");
  return descriptor;
}

int take_signal(int descriptor) {
  signalfd_siginfo signal{};
  return read(descriptor, &signal, sizeof signal) > 0 ? static_cast<int>(signal.ssi_signo) : 0;
}

std::string signal_name(int signal) {
  const char* name = sigabbrev_np(signal);
  return name != nullptr ? fmt::format("SIG{}", name) : fmt::format("SIG{}", signal);
}

std::optional<ProcessStatus> process_status(pid_t pid) {
  const Fd file = try_open(AT_FDCWD, fmt::format("/proc/{}/stat", pid), O_RDONLY);
  std::array<char, 1024> buffer{};
  const ssize_t length = file ? read(file.get(), buffer.data(), buffer.size()) : -1;
  if (length <= 0) return std::nullopt;
  // The fields after the name, which may itself hold spaces and parentheses.
  const std::string_view line{buffer.data(), static_cast<size_t>(length)};
  const auto fields = split(trim(line.substr(line.rfind(')') + 1)), ' ');
  if (fields.size() < 20) return std::nullopt;
  const auto number = [&](size_t index) { return to_integer(fields[index]).value_or(0); };
  // A process whose first thread alone has ended also shows as a zombie.
  const bool ended = (fields[0] == "Z" || fields[0] == "X") && number(17) <= 1;
  return ProcessStatus{pid,
                       static_cast<pid_t>(number(1)),
                       static_cast<pid_t>(number(3)),
                       number(19),
                       ended,
                       number(11) + number(12) + number(13) + number(14)};
}

std::vector<ProcessStatus> all_processes() {
  std::vector<ProcessStatus> all;
  for (const std::string& name : list_folder("/proc")) {
    const auto pid = to_integer(name);
    const auto status = pid ? process_status(static_cast<pid_t>(*pid)) : std::nullopt;
    if (status) all.push_back(*status);
  }
  return all;
}

std::optional<ProcessId> ProcessId::of(pid_t pid) {
  const auto status = process_status(pid);
  if (!status) return std::nullopt;
  return ProcessId{boot_id(), pid, status->start};
}

bool ProcessId::of_this_boot() const { return boot == boot_id(); }

bool ProcessId::alive() const {
  const auto status = of_this_boot() ? process_status(pid) : std::nullopt;
  return status && status->start == start && !status->ended;
}

Fd watch_process(pid_t pid) { return Fd{static_cast<int>(syscall(SYS_pidfd_open, pid, 0))}; }

}  // namespace sortie

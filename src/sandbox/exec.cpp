#include "sandbox/exec.hpp"

#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <system_error>

#include "base/files.hpp"
#include "base/paths.hpp"
#include "sandbox/cgroup.hpp"
#include "sandbox/container.hpp"
#include "sandbox/host_user.hpp"

namespace sortie {
namespace {

std::string locate(const Command& command) {
  const std::string& name = command.arguments.at(0);
  if (contains(name, "/")) return name;
  const auto given = command.environment.find("PATH");
  const std::string search =
      given != command.environment.end() ? given->second : default_search_path;
  if (auto found = find_program(name, search)) return *found;
  // One that may not be executed gives the more telling error.
  for (const std::string_view folder : split(search, ':')) {
    std::string path = join_path(folder.empty() ? "." : folder, name);
    if (exists(path) && !is_folder(path)) return path;
  }
  return {};
}

// Only root can become less nice than the server is.
void take_over(const Inherited& inherited) {
  umask(static_cast<mode_t>(inherited.umask));
  set_own_limits(inherited.limits);
  if (inherited.nice) setpriority(PRIO_PROCESS, 0, *inherited.nice);
}

// Such a child allocates nothing, and enters no namespace.
bool is_unconfined(const Command& command, const Hookup& hookup) {
  return hookup.user_namespace < 0 && command.restraints.empty() && command.uid_map.empty() &&
         !command.lone_root;
}

// Runs in the child.
void settle_in(const Command& command, const Hookup& hookup) {
  close(init_socket);
  for (int i = 0; i < 3; ++i) {
    if (hookup.streams.at(i) >= 0) dup2(hookup.streams.at(i), i);
  }
  for (const std::string& entrance : command.restraints) {
    if (!write_setting(entrance, "0"))
      dprintf(STDERR_FILENO,
              "sortie: a limit is not enforced, since its control group cannot be entered\n");
  }
  const bool joined =
      hookup.user_namespace >= 0 && setns(hookup.user_namespace, CLONE_NEWUSER) == 0;
  if (!joined && !command.uid_map.empty() && !leave_root(command.uid_map, command.gid_map)) {
    dprintf(STDERR_FILENO, "sortie: the command cannot be confined, since it cannot leave root\n");
    _exit(125);
  }
  if (command.lone_root) pretend_other_users();
  take_over(command.inherited);
}

// Runs in the child. It writes 0 to `report` at once, and then errno if exec fails.
[[noreturn]] void become(const std::string& path, std::vector<char*>& arguments, char** environment,
                         int report, bool terminal) {
  int number = 0;
  if (write(report, &number, sizeof number) < 0) _exit(1);
  setsid();
  if (terminal) ioctl(STDIN_FILENO, TIOCSCTTY, 0);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  // `arguments` starts with a spare place, for the shell that runs a script without "#!".
  execve(path.c_str(), &arguments[1], environment);
  if (errno == ENOEXEC) {
    arguments[1] = const_cast<char*>(path.c_str());
    execve(arguments[0], arguments.data(), environment);
  }
  number = errno;
  _exit(write(report, &number, sizeof number) < 0 ? 1 : 127);
}

// A child, or the errno with which exec failed.
struct Outcome {
  pid_t child = 0;
  int failure = 0;
};

Outcome fork_and_exec(const Command& command, const std::string& path, const Hookup& hookup) {
  Strings line{"/bin/sh"};
  line.insert(line.end(), command.arguments.begin(), command.arguments.end());
  const Strings environment = assignments(command.environment);
  std::vector<char*> argv = c_strings(line);
  std::vector<char*> envp = c_strings(environment);
  const Cgroup cgroup{command.cgroup};
  // The direct way is refused by older kernels, and some newer ones kill its child at birth if the
  // parent's group was ever killed.
  for (bool direct = !command.cgroup.empty();; direct = false) {
    Pipe report = make_pipe();
    const auto run = [&] {
      if (!direct && !command.cgroup.empty()) cgroup.join();
      settle_in(command, hookup);
      become(path, argv, envp.data(), report.write.get(), hookup.terminal);
    };
    const pid_t child = !direct                          ? fork()
                        : is_unconfined(command, hookup) ? cgroup.vfork_into(run)
                                                         : cgroup.fork_into();
    if (child < 0 && direct) continue;
    if (child < 0) throw system_error("start a process");
    if (child == 0) run();
    report.write.close();
    std::array<int, 2> numbers{};
    const size_t got =
        read_up_to(report.read.get(), {reinterpret_cast<char*>(numbers.data()), sizeof numbers});
    if (numbers[1] == 0 && (got > 0 || !direct)) return {child};
    wait_for_child(child);
    if (numbers[1] != 0) return {.failure = numbers[1]};
  }
}

Reason explain_missing(const std::string& name, const std::string& path) {
  if (!path.empty() && exists(path)) {
    const std::string start = read_file(path, 256).value_or("");
    const std::string line = start.substr(0, start.find('\n'));
    return {"command_not_found",
            fmt::format("{}: its interpreter {} was not found", printable(name),
                        line.starts_with("#!") ? quote(line.substr(2)) : "or loader"),
            "mend its first line, or name the interpreter before it"};
  }
  std::string hint = "check the program's name and the PATH";
  if (contains(name, " ")) hint = "for a shell line, use -c 'LINE' instead of --";
  if (!contains(name, "/") && exists(name)) {
    hint = fmt::format("write ./{}, or name its interpreter before it", printable(name));
  }
  return {"command_not_found", fmt::format("{}: command not found", printable(name)), hint};
}

}  // namespace

std::variant<pid_t, Ending> start_command(Command command, const Hookup& hookup) {
  if (command.finds_shell) {
    const auto bash = find_program(
        "bash", fmt::format("{}:{}", command.environment["PATH"], default_search_path));
    command.arguments.at(0) = bash.value_or("/bin/sh");
    command.arguments.at(4) = base_name(command.arguments[0]);
  }
  if (!command.wrapper.empty())
    command.arguments.insert(command.arguments.begin(), command.wrapper);
  const std::string path = locate(command);
  const Outcome outcome =
      path.empty() ? Outcome{.failure = ENOENT} : fork_and_exec(command, path, hookup);
  if (outcome.failure == 0) return outcome.child;
  const std::string& name = command.arguments[0];
  const int failure = is_folder(path) ? EISDIR : outcome.failure;
  const Reason reason =
      failure == ENOENT
          ? explain_missing(name, path)
          : Reason{"not_executable",
                   fmt::format("{}: cannot execute: {}", printable(name),
                               std::generic_category().message(failure)),
                   failure == EACCES
                       ? "make it executable with chmod +x, or name its interpreter before it"
                       : ""};
  dprintf(hookup.streams[2] >= 0 ? hookup.streams[2] : STDERR_FILENO, "sortie: %s\n",
          reason.message.c_str());
  return Ending{.exit_code = failure == ENOENT ? 127 : 126, .problem = reason};
}

}  // namespace sortie

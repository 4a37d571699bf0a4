#include <malloc.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "base/files.hpp"
#include "base/version.hpp"
#include "runner/doctor.hpp"
#include "runner/launchers.hpp"
#include "runner/machine.hpp"
#include "runner/node.hpp"
#include "runner/standby.hpp"
#include "sandbox/container.hpp"
#include "sandbox/init.hpp"
#include "sandbox/namespaces.hpp"

namespace {

using namespace sortie;

int run(std::span<char*> arguments) {
  const Strings words{arguments.begin() + 1, arguments.end()};
  const std::string mode = words.empty() ? "" : words[0];
  if (mode == "contain" && words.size() == 2) contain(from_json<Containment>(words[1]));
  if (mode == "tether" && words.size() > 1) {
    // Becomes a program that ends with whoever started it.
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    const Strings line{words.begin() + 1, words.end()};
    execv(line[0].c_str(), c_strings(line).data());
    throw system_error("start", line[0]);
  }
  if (mode == "remove" && words.size() == 2) {
    become_root();
    remove_tree(words[1]);
    return 0;
  }
  if (mode == "doctor" && words.size() == 3) {
    fmt::print("{}\n",
               to_json(examine_machine(words[1], from_json<api::MachineSettings>(words[2]))));
    return 0;
  }
  if (mode == "init") {
    run_init();
    return 0;
  }
  if (mode == "spread" || mode == "rank" || mode == "mpi-node" || mode == "mpi-agent")
    return launch(mode, {words.begin() + 1, words.end()});
  if (mode == "machine" && words.size() > 1) return run_agent({words.begin() + 1, words.end()});
  if (mode == "task" && words.size() == 2) return run_task(words[1]);
  if (mode == "--version") {
    fmt::print("sortie-runner {}\n", version());
    return 0;
  }
  const auto ticket = variable(api::ticket_variable);
  if (mode == "node" && ticket) return run_node(from_json<api::Ticket>(*ticket));
  if (mode != "job" || !ticket) {
    fmt::print(stderr,
               "sortie-runner looks after one job, and is started by the server.\n"
               "To run a job, use sortie.\n\nExample:\n  sortie run -- python3 train.py\n");
    return 2;
  }
  mallopt(M_ARENA_MAX, 1);  // one for each thread costs a short job more than it saves
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  run_attempts(from_json<api::Ticket>(*ticket), arguments);
  return 0;
}

}  // namespace

int main(int count, char** arguments) {
  try {
    return run({arguments, arguments + count});
  } catch (const std::exception& failure) {
    // A job that is stopped before its runner has claimed it is nothing to log.
    if (as_error(failure).code() == Code::unauthorized) return 1;
    const bool job = count > 2 && std::string_view{arguments[1]} == "job";
    fprintf(stderr, "sortie-runner%s%s: %s\n", job ? " " : "", job ? arguments[2] : "",
            failure.what());
    return job && as_error(failure).code() == Code::unreachable ? api::status_no_server : 1;
  }
}

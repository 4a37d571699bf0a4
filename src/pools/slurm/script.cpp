#include "pools/slurm/script.hpp"

#include <fmt/format.h>

#include <chrono>
#include <map>

#include "base/json.hpp"

namespace sortie::slurm {
namespace {

using Options = std::map<std::string, std::string>;

int64_t divide_up(int64_t amount, int64_t unit) { return (amount + unit - 1) / unit; }

// sbatch refuses two ways of saying the same, and some sites take memory only for each CPU.
void set_size(Options& options, const JobSpec& spec) {
  const int64_t cpus = spec.cpus ? divide_up(spec.cpus->count, Cpus::scale) : 0;
  if (cpus > 0) {
    options.erase("cpus-per-gpu");
    options["cpus-per-task"] = std::to_string(cpus);
  }
  if (!spec.memory) return;
  options.erase("mem-per-gpu");
  const bool for_each = options.erase("mem-per-cpu") > 0 && cpus > 0;
  options[for_each ? "mem-per-cpu" : "mem"] =
      fmt::format("{}M", divide_up(spec.memory->count, MiB * (for_each ? cpus : 1)));
}

}  // namespace

std::string boot_script(const api::Ticket& ticket, const RunnerProgram& program,
                        const std::string& folder) {
  Strings places;
  for (const std::string& address : ticket.abroad.value().addresses) {
    const size_t colon = address.rfind(':');
    places.push_back(
        shell_word(replace_all(replace_all(address.substr(0, colon), "[", ""), "]", "") + "/" +
                   address.substr(colon + 1)));
  }
  // A node may have neither curl nor wget, and bash can do without. A copy that another job has
  // fetched meanwhile is not replaced, since on a shared disk another node may be running it.
  return fmt::format(R"sh(export {0}={1}
{2}=$(set -u; printf %s "{3}") && export {2} || exit {4}
mkdir -p -m 700 "${2}" && [ -O "${2}" ] && [ ! -L "${2}" ] || exit {4}
own="${2}/runner-{5}"
for runner in "$own" {6}; do
  [ -x "$runner" ] && [ -O "$runner" ] && exec "$runner" node
done
for try in 1 2 3 4 5; do
  for place in {7}; do
    timeout 3 bash -c ': <"/dev/tcp/$0"' "$place" 2>/dev/null || continue
    timeout 120 bash -c 'exec 3<>"/dev/tcp/$0"; printf "GET {8}{5} HTTP/1.0\r\n\r\n" >&3
      while read -r line && [ ${{#line}} -gt 1 ]; do :; done <&3; cat <&3' "$place" >"$own.$$"
    [ "$(sha256sum <"$own.$$")" = "{5}  -" ] && chmod 700 "$own.$$" &&
      {{ ln "$own.$$" "$own" 2>/dev/null || [ -x "$own" ] || mv "$own.$$" "$own"; }} &&
      rm -f "$own.$$" && exec "$own" node
    rm -f "$own.$$"
  done
  sleep "$try"
done
exit {9}
)sh",
                     api::ticket_variable, shell_word(to_json(ticket)), api::node_folder_variable,
                     folder, api::status_no_scratch, program.digest.str(), shell_word(program.path),
                     join(places, " "), api::program_path, api::status_no_server);
}

// The text has the token, so it travels as a variable: arguments show to every account.
std::string batch_script(const std::string& boot, int nodes) {
  if (nodes == 1) return "#!/bin/bash\n" + boot;
  // srun kills the others when one node cannot start, and its own status would be theirs.
  return fmt::format(R"sh(#!/bin/bash
export SORTIE_BOOT={}
trap : TERM
{{ words=$(exec srun --ntasks-per-node=1 --kill-on-bad-exit=1 --wait=0 --mpi=none --export=ALL \
  ${{SLURM_CPUS_PER_TASK:+--cpus-per-task=$SLURM_CPUS_PER_TASK}} \
  /bin/bash -c 'boot=$SORTIE_BOOT; unset SORTIE_BOOT; eval "$boot"' 2>&1 >&3); }} 3>&1
status=$?
echo "$words" >&2
[[ $words =~ "with exit code "([0-9]+) ]] && status=${{BASH_REMATCH[1]}}
exit "$status"
)sh",
                     shell_word(boot));
}

Strings job_options(const SlurmSettings& pool, const JobSpec& spec, const std::string& type) {
  Options options = pool.options;
  for (const auto& [name, value] : spec.pool_options) options[name] = value;
  options["nodes"] = options["ntasks"] = std::to_string(spec.nodes);
  options["ntasks-per-node"] = "1";
  set_size(options, spec);
  if (const int64_t count = spec.gpu_count().count / Gpus::scale)
    options["gres"] = fmt::format("{}{}:{}", pool.gres, type.empty() ? "" : ":" + type, count);
  if (spec.time) {
    // A round time may be all that a partition allows. Otherwise Sortie's own limit comes first.
    const Duration time = *spec.time % 15min == 0s ? *spec.time : *spec.time + spec.grace + 1min;
    options["time"] = std::to_string(std::chrono::ceil<std::chrono::minutes>(time).count());
  }
  Strings words;
  for (const auto& [name, value] : options)
    words.push_back(value.empty() ? "--" + name : fmt::format("--{}={}", name, value));
  return words;
}

// sbatch takes the start of a name for the whole.
void validate_option(const std::string& name) {
  if (name.starts_with('-') ||
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") != std::string::npos)
    throw Error{Code::invalid,
                fmt::format("{} is not the name of an option of sbatch", quote(name))}
        .hint("write it like partition=gpu, without dashes");
  for (const std::string_view own : split("job-name array wrap wait nodes ntasks ntasks-per-node "
                                          "requeue export chdir clusters parsable test-only uid",
                                          ' ')) {
    if (own.starts_with(name))
      throw Error{Code::invalid, fmt::format("Sortie itself decides about sbatch's --{}", own)};
  }
}

}  // namespace sortie::slurm

#pragma once

#include "api/wire.hpp"
#include "cli/table.hpp"
#include "core/job.hpp"

// How jobs are put into words. All of it is printable.
namespace sortie::cli {

std::string painted_state(State state, int descriptor);
// Its exit code or signal; empty if it has neither.
std::string exit_text(const std::optional<int>& code, const std::optional<int>& signal);
// From its first start until now or its end; empty if it has not started.
std::string run_time(const Job& job, TimePoint now);
// "2 files, 1.5 MiB"
std::string results_text(const Results& results);
std::string mount_text(const Mount& mount);
// "job 3 failed: the command exited with 1"
std::string state_sentence(const Job& job);
// The reason's hint, with the job's own id where it points to the log.
std::string hint_for(const Job& job);

// "5m ago"
std::string age_text(TimePoint then, TimePoint now);
// "mnist@3 (4 files, 30 MiB)"
std::string input_text(const Input& input);
// "lr=0.01 seed=3", and "step=40 loss=0.31"
std::string params_text(const Params& params);
std::string metrics_text(const LatestMetrics& metrics);
std::string load_text(const api::PoolInfo& pool);
// "0.5 credits/h, and at most 2 in 4h"
std::string price_text(Credits price, std::optional<Duration> time = {});

// All that decides what a job makes: its command, code, inputs and parameters.
void add_recipe(Rows& rows, const Job& job);

}  // namespace sortie::cli

#pragma once

#include "server/jobs/claims.hpp"

// What runners do to jobs. Each returns once its effect is durable, and is safe to repeat.
// Code::conflict tells a runner that the run is not, or no longer, its own.
namespace sortie {

// Returns whether the run is now confirmed. That needs the whole log to be durable, and
// `log_refusal` says why it is not.
bool record_report(const JobContext& jobs, const Claim& claim, const api::Report& report,
                   std::optional<Code> log_refusal);

// A job that is starting then says why its runner was turned away.
void record_refusal(const JobContext& jobs, const RunKey& key, const Error& why);

// Makes these the job's results until later ones come, and finishes the upload that brought them.
void record_saved(const JobContext& jobs, const RunKey& key, const Uploader& uploader,
                  Results results);

// Of an attempt whose commands have begun.
Reason running_reason(std::span<const db::Run> runs);

}  // namespace sortie

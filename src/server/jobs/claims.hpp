#pragma once

#include "api/runner_protocol.hpp"
#include "server/jobs/context.hpp"
#include "server/route.hpp"

// Which runner has an attempt, and what it is told of its job.
namespace sortie {

struct Claim {
  RunKey key;
  std::string id;  // chosen by the runner, and the same whenever it dials again
  std::string host;
  bool collect = false;
  bool early = false;  // it has a use for its job before the claim is recorded
};

struct Claimed {
  db::Run run;
  api::Assignment assignment;  // but for what the server holds of the log
  bool foreseen = false;       // the claim has yet to be recorded
};
// Only the first claimant gets the run, or else one that the server started to collect it.
Claimed claim_run(const JobContext& jobs, const Claim& claim);

// What a local job's first attempt is going to get, so that its files are laid out while the claim
// goes to the disk. Nothing for any other.
std::optional<Claimed> foresee_claim(const JobContext& jobs, const Claim& claim);
// One that was foreseen. It may still be refused.
void record_claim(const JobContext& jobs, const Claim& claim);

// Throws unless the run is open, whoever has it.
db::Run open_run(Lifecycle::Step& step, const Claim& claim);
Error not_yours(const Claim& claim, std::string_view why);

}  // namespace sortie

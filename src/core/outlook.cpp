#include "core/outlook.hpp"

#include <algorithm>
#include <tuple>

namespace sortie {

void Outlook::Room::vacate(const RunningJob& job, int sign) {
  free = sign > 0 ? free + job.holds : free - job.holds;
  for (size_t i = 0; job.share.count > 0 && i < slots.size(); ++i) {
    if (job.devices[i]) slots[i].used += {-sign * job.share.count};
  }
}

bool Outlook::fits(const Room& room) const {
  return job_.needs.fits_in(room.free) &&
         (job_.gpus.count == 0 || choose_devices(room.slots, among_, job_.gpus));
}

std::optional<TimePoint> Outlook::start_by() const {
  std::vector<const RunningJob*> ending;
  for (const RunningJob& job : running_) {
    if (job.ends_by) ending.push_back(&job);
  }
  std::ranges::sort(ending, {}, &RunningJob::ends_by);
  Room room{plan_.free, ending.empty() ? std::vector<Slot>{} : plan_.slots};
  for (const RunningJob* job : ending) {
    room.vacate(*job);
    if (fits(room)) return job->ends_by;
  }
  return std::nullopt;
}

std::vector<const RunningJob*> Outlook::in_the_way() const {
  std::vector<const RunningJob*> candidates, going;
  for (const RunningJob& job : running_) {
    if (job.leaving || job.priority < job_.priority) candidates.push_back(&job);
  }
  if (candidates.empty()) return {};
  std::ranges::sort(candidates, {}, [](const RunningJob* job) {
    return std::tuple{job->leaving, -job->priority, job->id};
  });
  Room room{plan_.free, plan_.slots};
  for (const RunningJob* job : candidates) room.vacate(*job);
  if (!fits(room)) return {};
  for (const RunningJob* job : candidates) {
    room.vacate(*job, -1);
    if (fits(room)) continue;
    room.vacate(*job);
    going.push_back(job);
  }
  return going;
}

}  // namespace sortie

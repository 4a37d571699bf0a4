#pragma once

#include <condition_variable>
#include <mutex>

#include "runner/device_meter.hpp"
#include "runner/enclosure.hpp"
#include "runner/harvest.hpp"
#include "runner/metrics_file.hpp"
#include "runner/spool.hpp"
#include "runner/uplink.hpp"
#include "runner/usage.hpp"

namespace sortie {

// While the command runs: records its metrics and what it uses, and saves its results at intervals.
class Monitor {
 public:
  struct Surroundings {
    const api::Ticket& ticket;
    const api::Assignment& job;
    const Workspace& workspace;
    Harvest& harvest;
    Spool& spool;
    Uplink& uplink;
    const Enclosure* enclosure;  // none without an image
    Spent spent;
  };

  explicit Monitor(const Surroundings& around);

  void start();
  // Stops, if it was started, and reads the last metrics into the report, which it does not send.
  void finish(api::Report& report);

 private:
  void watch(const std::stop_token& stop);

  void report_metrics();
  void keep_saving(const std::stop_token& stop);
  void answer_root_requests(const std::stop_token& stop);
  void answer_save_requests(const std::stop_token& stop);

  Surroundings around_;
  MetricsFile metrics_;
  UsageMeter meter_;
  DeviceMeter devices_;
  std::mutex saving_;
  bool unreported_ = false;
  Steady::time_point report_due_;
  std::jthread thread_;
};

}  // namespace sortie

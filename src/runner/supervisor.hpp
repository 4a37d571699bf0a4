#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "base/binary.hpp"
#include "core/ending.hpp"
#include "runner/doorway.hpp"
#include "runner/init_process.hpp"
#include "runner/spool.hpp"
#include "runner/uplink.hpp"
#include "sandbox/cgroup.hpp"
#include "sandbox/init.hpp"
#include "sandbox/node_folder.hpp"
#include "sandbox/restraints.hpp"

namespace sortie {

// Runs commands through init, one after another, and sees each to its end: applies its limits,
// spools its output, and heeds orders to stop. When it is destroyed, no process of the job is left.
class Supervisor {
 public:
  // Unless the job has an image or an earlier one has left `init`, it starts that at once, so that
  // it is ready when the command is known.
  Supervisor(const api::Ticket& ticket, std::unique_ptr<InitProcess> init);
  ~Supervisor();

  struct Surroundings {
    const api::Assignment& job;
    Uplink& uplink;
    Spool& spool;
    int signals;  // readable when the runner itself is told to end
    std::function<void(const Started&)> on_start;
    bool one_stream = false;     // all of a container's output goes to standard error
    Doorway* doorway = nullptr;  // none for a setup
    // A moment after the start, unless the command has ended by then.
    std::function<void()> on_lasting = [] {};
  };

  // A container that ended before its init answered.
  struct Stillborn {
    int status;  // as waitpid() gives it
    std::string complaint;
  };

  // These throw the uplink's dismissal.
  Ending run(Command command, const Surroundings& around);
  std::variant<Ending, Stillborn> run(Command command, const Container& container,
                                      const Surroundings& around);

  // Gives up its init, if the job was short, ended by itself and has left no trace on either.
  std::unique_ptr<InitProcess> spare_init();

 private:
  struct Course {
    FrameReader frames;
    std::optional<Steady::time_point> started, lasts_at, abandon_at;
    std::optional<TimePoint> exited;  // when the command did, by itself
    std::array<bool, 2> widened{};    // each stream's pipe
    bool hung_up = false;
    bool untouched = false;  // init is as it was before
    std::optional<Cause> stopped_for;
    std::optional<Ending> ending;
  };

  Restraints restrain(const api::Assignment& job) const;
  // Whether init has got a network of its own, with a way out.
  bool isolate(const Command& command);
  Ending follow(Command command, bool own_network, Restraints& restraints,
                const Surroundings& around);
  void hear_init(const Restraints& restraints, const Surroundings& around);
  // False if nothing was there.
  bool copy_output(api::LogStream stream, const Surroundings& around);
  void stop(Cause cause);
  std::optional<Steady::time_point> heed(const Uplink::News& news, const Surroundings& around);
  void end_all();
  bool is_brief() const;

  NodeFolder node_;
  AttemptId attempt_;
  std::optional<api::Abroad> abroad_;
  std::optional<Cgroup> cgroup_;
  std::unique_ptr<InitProcess> init_;
  Course course_;
  Steady::time_point born_ = Steady::now();
  bool spared_ = false;  // its init is the one descendant
};

}  // namespace sortie

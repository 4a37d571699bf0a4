#include "server/jobs/channel.hpp"

#include <atomic>

#include "api/log_records.hpp"
#include "base/binary.hpp"
#include "server/log.hpp"
#include "server/proxy/tunnels.hpp"

namespace sortie {
namespace {

// How much of a log is stored between two looks at the disk's free space.
constexpr int64_t room_interval = 256 * KiB;

class Channel final : public http::Feed {
 public:
  Channel(const JobContext& jobs, Claim claim, Claimed claimed)
      : jobs_(jobs),
        claim_(std::move(claim)),
        log_(jobs.log_path(claimed.run)),
        series_(jobs.series_path(claimed.run)),
        facts_{claimed.assignment.owner, claimed.assignment.spec.kind, claimed.assignment.spec.port,
               claimed.assignment.port_token},
        foreseen_(claimed.foreseen) {
    if (!foreseen_) {
      claimed.assignment.series_held = api::repair_log(jobs.series_path(claimed.run));
      claimed.assignment.log_held = api::repair_log(jobs.log_path(claimed.run));
    }
    assignment_ = to_json(claimed.assignment);
  }

  ~Channel() override {
    if (is_first()) jobs_.gauges.clear(claim_.key.job);
  }

  void start(std::function<void()> wake) override {
    wake_ = wake;
    subscription_ = jobs_.changes.subscribe(claim_.key.job, Changes::Topic::state,
                                            [this, wake = std::move(wake)] {
                                              job_changed_ = true;
                                              wake();
                                            });
  }

  Next pull(std::string& out) override {
    if (!assignment_.empty()) {
      put_frame(out, api::frame::assignment, std::exchange(assignment_, {}));
      if (foreseen_) return Next::more;
    }
    // A failure ends the connection. The first orders tell the runner that there was none.
    if (std::exchange(foreseen_, false)) record_claim(jobs_, claim_);
    if (!orders_.confirmed && job_changed_.exchange(false)) {
      const db::JobRow job = jobs_.database.read(
          [&](db::Session& session) { return db::get_job(session, claim_.key.job); });
      orders_.stop =
          job.status.state == State::stopping || job.status.preempting || job.status.failed_node;
      if (job.spec.nodes > 1 && orders_.peers.empty()) orders_.peers = peers();
      orders_.time = job.spec.time;
      orders_.save_root = is_first() ? job.status.root_requests : 0;
      orders_.save_results = job.status.save_requests;
      orders_.idle = job.spec.idle;
    }
    if (attachment_) {
      const Tunnels::Errands errands = jobs_.tunnels.take_errands(place(), orders_.stop);
      for (int i = 0; i < errands.dials; ++i) put_frame(out, api::frame::dial, "");
      if (errands.traffic) put_frame(out, api::frame::traffic, to_json(*errands.traffic));
    }
    if (sent_ != orders_) put_frame(out, api::frame::orders, to_json(sent_.emplace(orders_)));
    return orders_.confirmed ? Next::end : Next::wait;
  }

  void receive(std::string_view bytes) override {
    frames_.feed(bytes);
    while (const auto frame = frames_.next()) {
      if (frame->type == api::frame::log) take_log(log_, frame->body);
      if (frame->type == api::frame::series) take_log(series_, frame->body);
      if (frame->type == api::frame::usage && is_first())
        jobs_.gauges.set(claim_.key.job, from_json<Usage>(frame->body));
      if (frame->type == api::frame::busy) jobs_.gauges.note_use(claim_.key.job);
      if (frame->type == api::frame::report) take_report(from_json<api::Report>(frame->body));
    }
  }

 private:
  bool is_first() const { return claim_.key.node == 0; }
  NodeOf place() const { return {claim_.key.job, claim_.key.node}; }

  // None until all have said where they are.
  std::vector<Meeting> peers() const {
    std::vector<Meeting> all;
    for (const db::Run& run : jobs_.database.read(
             [&](db::Session& session) { return db::latest_runs(session, claim_.key.job); })) {
      if (!run.meeting) return {};
      all.push_back(*run.meeting);
    }
    return all;
  }

  void take_log(api::LogFiles& files, std::string_view body) {
    Decoder in{body, "a piece of the log"};
    const api::LogPosition position{static_cast<int64_t>(in.fixed(8)),
                                    static_cast<int64_t>(in.fixed(8))};
    in.require(position.segment >= 0 && position.offset >= 0 && position.offset < int64_t{1} << 50,
               "its place is impossible");
    store_log([&] {
      if (unchecked_ >= room_interval) {
        require_room(jobs_.bulk_folder, {});
        unchecked_ = 0;
      }
      files.write_through(position, in.rest());
      unchecked_ += std::ssize(body);
    });
    if (&files == &log_) jobs_.changes.announce(claim_.key.job, Changes::Topic::log);
  }

  void take_report(const api::Report& report) {
    if (report.ending) attachment_.reset();
    if (report.started_at && !report.ending && !attachment_) {
      attachment_ = jobs_.tunnels.attach(place(), facts_, wake_);
      jobs_.gauges.begin(claim_.key.job);
    }
    if (report.results)
      store_log([&] {
        log_.sync();
        series_.sync();
      });
    orders_.confirmed = record_report(jobs_, claim_, report, log_refusal_);
  }

  // After a failure the rest would leave a gap. The runner keeps it, and dials again.
  template <class Store>
  void store_log(Store store) {
    if (orders_.log_refused) return;
    try {
      store();
    } catch (const Error& error) {
      orders_.log_refused = true;
      log_refusal_ = error.code();
      if (error.code() != Code::no_space) log_warning(error.what());
    }
  }

  const JobContext& jobs_;
  Claim claim_;
  api::LogFiles log_, series_;
  Tunnels::Facts facts_;
  bool foreseen_;
  std::function<void()> wake_;
  std::shared_ptr<void> attachment_;  // while the command runs
  int64_t unchecked_ = 0;
  std::optional<Code> log_refusal_;
  std::string assignment_;
  FrameReader frames_;
  api::Orders orders_;
  std::optional<api::Orders> sent_;
  std::atomic<bool> job_changed_ = true;
  Changes::Subscription subscription_;
};

}  // namespace

std::unique_ptr<http::Feed> open_channel(const JobContext& jobs, Claim claim) {
  auto claimed = foresee_claim(jobs, claim);
  if (!claimed) claimed = claim_run(jobs, claim);
  return std::make_unique<Channel>(jobs, std::move(claim), std::move(*claimed));
}

}  // namespace sortie

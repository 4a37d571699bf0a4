#include "server/operation.hpp"

#include <mutex>
#include <thread>

#include "server/log.hpp"

namespace sortie {
namespace {

// Without a result, events of every kind are alike.
using Notice = api::Event<Backup>;

class OperationFeed final : public http::Feed {
 public:
  explicit OperationFeed(std::function<std::string(const Tell&)> work) : work_(std::move(work)) {}

  void start(std::function<void()> wake) override {
    wake_ = std::move(wake);
    thread_ = std::jthread{[this](const std::stop_token& stop) { run(stop); }};
  }

  Next pull(std::string& out) override {
    const std::scoped_lock lock{mutex_};
    out += std::exchange(line_, {});
    return ended_ ? Next::end : Next::wait;
  }

 private:
  void run(const std::stop_token& stop) {
    Steady::time_point due;
    const Tell tell = [&](const Headway& headway) {
      if (stop.stop_requested()) throw Error{Code::unreachable, "the operation was cancelled"};
      if (Steady::now() < due) return;
      due = Steady::now() + 100ms;
      say(to_json(Notice{.progress = headway}), false);
    };
    try {
      say(work_(tell), true);
    } catch (const std::exception& failure) {
      const api::Problem problem = api::Problem::from(as_error(failure));
      if (problem.status == 500) log_warning(problem.detail);
      say(to_json(Notice{.problem = problem}), true);
    }
  }

  // A slow client gets only the latest progress.
  void say(const std::string& line, bool last) {
    {
      const std::scoped_lock lock{mutex_};
      line_ = line + "\n";
      ended_ = last;
    }
    wake_();
  }

  std::function<std::string(const Tell&)> work_;
  std::function<void()> wake_;
  std::mutex mutex_;
  std::string line_;
  bool ended_ = false;
  std::jthread thread_;
};

}  // namespace

http::Reply lines_reply(std::function<std::string(const Tell&)> work, std::string_view type) {
  return feed_reply(std::make_unique<OperationFeed>(std::move(work)), type);
}

}  // namespace sortie

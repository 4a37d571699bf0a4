#pragma once

#include <mutex>
#include <thread>

#include "api/client.hpp"
#include "api/runner_protocol.hpp"
#include "runner/stand_in.hpp"

namespace sortie {

// A client of the API that calls as this attempt's runner.
api::Client runner_client(const api::Ticket& ticket, api::Client::Patience patience);

// The control channel, on a thread of its own. It claims the node, ships the spool and the latest
// report, and dials again for as long as it takes. Nothing here blocks its caller.
class Uplink {
 public:
  struct News {
    std::shared_ptr<const api::Assignment> assignment;
    api::Orders orders;
    bool claimed = false;  // until then the command must not start, and there are no orders
    // Why this runner has no more business: another has claimed the node, the attempt is over, or
    // its folder is gone.
    std::optional<Error> dismissal;
  };

  // With `early` it asks for the assignment ahead of the claim.
  Uplink(api::Ticket ticket, std::string run_folder, bool early);
  ~Uplink();

  News news();
  // Waits for news that `wanted` accepts. Nothing if the deadline comes first. Throws a dismissal,
  // and also if a signal tells the runner to end: the next server finds all on disk.
  std::optional<News> await(int signals, const std::function<bool(const News&)>& wanted,
                            std::optional<Steady::time_point> deadline = {});
  // Leaves the news to whoever waits for it.
  api::Orders orders();
  // Readable until news() is called, when there is any.
  int news_fd() const { return news_bell_.fd(); }

  void spool_grew() const { work_bell_.ring(); }
  // One without results waits a moment for the next, so that a short job costs the server one
  // commit.
  void report(const api::Report& report);
  // Changes the latest report, and sends it.
  void amend(const std::function<void(api::Report&)>& change);
  api::Report latest_report();
  void show_usage(const Usage& usage);
  void show_busy();
  // Takes the frames that concern tunnels, on the uplink's thread. An empty one ends the calls.
  void set_listener(std::function<void(const Frame&)> listener);

 private:
  struct Session;

  void run(bool early);
  void converse(http::Client::Upgraded connection);
  void receive(Session& session);
  // Whether it cannot go on without the server: before the command starts, and after it has ended.
  bool needs_server();
  // Throws once it has waited for long enough.
  void do_without_server(Duration away);
  void refill(Session& session);
  void tell(const std::function<void(News&)>& change);

  api::Ticket ticket_;
  std::string run_folder_;
  std::string claim_ = random_hex(8);
  Bell news_bell_, work_bell_, closing_bell_;
  std::mutex mutex_;
  News news_;
  std::shared_ptr<const api::Report> report_;
  std::optional<Usage> usage_;  // until it is sent
  bool busy_ = false;           // likewise
  std::mutex listener_mutex_;
  std::function<void(const Frame&)> listener_;
  StandIn stand_in_{ticket_};
  std::jthread thread_;
};

}  // namespace sortie

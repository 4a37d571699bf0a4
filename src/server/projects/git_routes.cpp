#include <fmt/format.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <condition_variable>
#include <csignal>
#include <exception>
#include <memory>
#include <mutex>
#include <stop_token>
#include <thread>

#include "server/accounts/gate.hpp"
#include "server/accounts/quotas.hpp"
#include "server/credits/billing.hpp"
#include "server/objects/routes.hpp"
#include "server/operation.hpp"
#include "server/projects/repository.hpp"
#include "server/projects/routes.hpp"

namespace sortie {
namespace {

constexpr size_t largest_push = size_t{2} << 30;

// What `git http-backend` writes, less its head, no faster than the client takes it.
class BackendFeed final : public http::Feed {
 public:
  BackendFeed(const Environment& environment, int body, std::function<void()> on_end)
      : on_end_(std::move(on_end)) {
    Pipe pipe = make_pipe();
    child_ =
        spawn({{git_program(), "http-backend"}, environment, {body, pipe.write.get(), -1}, true});
    output_ = std::move(pipe.read);
  }

  ~BackendFeed() override {
    thread_.request_stop();
    stopped_.ring();
    if (thread_.joinable()) thread_.join();
    if (child_ == 0) return;
    kill(-child_, SIGTERM);
    output_.close();
    wait_for_child(child_);
  }

  void start(std::function<void()> wake) override {
    thread_ = std::jthread{[this, wake = std::move(wake)](const std::stop_token& stop) {
      try {
        relay(wake, stop);
        // Also if the client has left, since what it sent may have been taken.
        if (stop.stop_requested()) kill(-child_, SIGTERM);
        output_.close();
        wait_for_child(std::exchange(child_, 0));
        on_end_();
      } catch (const std::exception&) {
        // The client sees git's answer break off.
      }
      ended_ = true;
      wake();
    }};
  }

  Next pull(std::string& out) override {
    const bool ended = ended_;
    const std::scoped_lock lock{mutex_};
    out += std::exchange(ready_, {});
    taken_.notify_one();
    return ended ? Next::end : Next::wait;
  }

 private:
  void relay(const std::function<void()>& wake, const std::stop_token& stop) {
    std::optional<std::string> head{""};
    for (std::string buffer(64 * KiB, '\0');;) {
      std::array<pollfd, 2> watched{{{output_.get(), POLLIN, 0}, {stopped_.fd(), POLLIN, 0}}};
      poll(watched.data(), watched.size(), -1);
      const ssize_t got =
          stop.stop_requested() ? 0 : read(output_.get(), buffer.data(), buffer.size());
      if (got <= 0) return;
      std::string bytes = buffer.substr(0, static_cast<size_t>(got));
      if (head) {
        const size_t end = head->append(bytes).find("\r\n\r\n");
        if (end == std::string::npos) continue;
        bytes = std::exchange(head, std::nullopt)->substr(end + 4);
      }
      std::unique_lock lock{mutex_};
      taken_.wait(lock, stop, [&] { return ready_.size() < MiB; });
      ready_ += bytes;
      lock.unlock();
      wake();
    }
  }

  std::function<void()> on_end_;
  pid_t child_ = 0;
  Fd output_;
  Bell stopped_;
  std::mutex mutex_;
  std::condition_variable_any taken_;
  std::string ready_;
  std::atomic<bool> ended_ = false;
  std::jthread thread_;
};

http::Reply serve(const JobContext& jobs, const Call& call, const std::string& service) {
  const Owner owner = call.caller.owner;
  const bool advertises = call.head.method == "GET", pushes = service == "git-receive-pack";
  if (!pushes && service != "git-upload-pack")
    throw Error{Code::invalid, "the parameter 'service' is git-upload-pack or git-receive-pack"}
        .hint("use git itself");
  Environment environment = git_environment();
  const auto room = jobs.database.read([&](db::Session& session) {
    if (pushes) require_role(session, call.caller, owner.project, Role::member);
    return pushes ? storage_left(session, jobs.team, owner.project) : std::nullopt;
  });
  if (room)
    environment["GIT_CONFIG_PARAMETERS"] +=
        fmt::format(" 'receive.maxinputsize={}'", std::max<int64_t>(room->count, 64));
  ensure_repository(jobs, owner.project);
  environment.insert({{"GIT_PROJECT_ROOT", repositories_folder(jobs.bulk_folder)},
                      {"GIT_HTTP_EXPORT_ALL", "1"},
                      {"PATH_INFO", fmt::format("/{}.git/{}", owner.project.count,
                                                advertises ? "info/refs" : service)},
                      {"QUERY_STRING", advertises ? "service=" + service : ""},
                      {"REQUEST_METHOD", call.head.method},
                      {"REMOTE_USER", std::to_string(owner.user.count)},
                      {"CONTENT_TYPE", fmt::format("application/x-{}-request", service)},
                      {"HTTP_CONTENT_ENCODING", std::string{call.head.field("content-encoding")}},
                      {"GIT_PROTOCOL", std::string{call.head.field("git-protocol")}}});
  const auto on_end = [&jobs, owner, changes = pushes && !advertises] {
    const auto files = changes ? settle_repository(jobs, owner.project) : std::nullopt;
    if (files)
      jobs.database.write([&](db::Transaction& change) {
        reward(change, jobs.team, owner.user, Deed::push, *files);
      });
  };
  if (call.file) lseek(call.file->get(), 0, SEEK_SET);
  http::Reply reply = feed_reply(
      std::make_unique<BackendFeed>(environment, call.file ? call.file->get() : -1, on_end),
      fmt::format("application/x-{}-{}", service, advertises ? "advertisement" : "result"));
  reply.fields.emplace_back("Cache-Control", "no-cache");
  return reply;
}

http::Reply advertise(const JobContext& jobs, const Call& call) {
  return serve(jobs, call, call.text("service").value_or(""));
}
http::Reply fetch(const JobContext& jobs, const Call& call) {
  return serve(jobs, call, "git-upload-pack");
}
http::Reply push(const JobContext& jobs, const Call& call) {
  return serve(jobs, call, "git-receive-pack");
}

http::Reply checkout(const JobContext& jobs, const Call& call) {
  const Uploader uploader =
      uploader_of(call).value_or(Uploader{call.caller.owner.project, random_hex(8)});
  return operation_reply([&jobs, uploader, ref = call.json<api::CheckoutRequest>().ref](
                             const Tell& tell) { return check_out(jobs, uploader, ref, tell); });
}

}  // namespace

void add_git_routes(Routes& routes, const JobContext& jobs) {
  const auto add = route_adder(routes, jobs);
  add(checkout, {.method = "POST",
                 .path = "/checkouts",
                 .name = "checkOut",
                 .summary = "Make a snapshot of a commit in the project's repository",
                 .parameters = {lease_parameter},
                 .takes = json_of<api::CheckoutRequest>(),
                 .gives = {events_of<api::Checkout>()}});
  add(advertise,
      {.method = "GET",
       .path = "/git/{project}/info/refs",
       .name = "gitAdvertise",
       .summary = "For git, which gives a token as the password: the repository's references",
       .parameters = {{"service", "string", "git-upload-pack, or for members git-receive-pack"}},
       .gives = {{"application/x-git-upload-pack-advertisement"},
                 {"application/x-git-receive-pack-advertisement"}},
       .at_top = true});
  add(fetch, {.method = "POST",
              .path = "/git/{project}/git-upload-pack",
              .name = "gitFetch",
              .summary = "For git: clone or fetch",
              .takes = Content{"application/x-git-upload-pack-request"},
              .body_limit = 16 * MiB,
              .gives = {{"application/x-git-upload-pack-result"}},
              .at_top = true,
              .spooled = true});
  add(push, {.method = "POST",
             .path = "/git/{project}/git-receive-pack",
             .name = "gitPush",
             .summary = "For git: push",
             .takes = Content{"application/x-git-receive-pack-request"},
             .body_limit = largest_push,
             .gives = {{"application/x-git-receive-pack-result"}},
             .at_top = true,
             .spooled = true});
}

}  // namespace sortie

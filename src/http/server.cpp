#include "http/server.hpp"

#include <malloc.h>
#include <poll.h>

#include <boost/asio/defer.hpp>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/basic_stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/strand.hpp>
#include <list>
#include <map>
#include <mutex>
#include <thread>

#include "http/connection.hpp"
#include "http/socket.hpp"

namespace sortie::http {
namespace {

namespace asio = boost::asio;
using Problem = boost::system::error_code;
using Strand = asio::strand<asio::io_context::executor_type>;
using Descriptor = asio::posix::basic_stream_descriptor<Strand>;
using Timer = asio::basic_waitable_timer<Steady, asio::wait_traits<Steady>, Strand>;

constexpr auto request_patience = 30s;

// Keeps one other machine from taking all descriptors.
class Seats {
 public:
  // Empty if it has too many. It may outlive this.
  std::shared_ptr<int> take(const Peer& peer) {
    if (peer.loopback) return std::make_shared<int>();
    if (taken_.size() > 4096)
      std::erase_if(taken_, [](const auto& each) { return each.second.use_count() == 1; });
    std::shared_ptr<int>& own = taken_[peer.address];
    if (!own) own = std::make_shared<int>();
    return own.use_count() <= 2000 ? own : nullptr;
  }

 private:
  std::map<std::string, std::shared_ptr<int>> taken_;
};

// Runs a connection whenever its socket or its feed has news. Its pending waits own it.
class Driver : public std::enable_shared_from_this<Driver> {
 public:
  Driver(asio::io_context& context, Fd socket, Handler& handler, const TlsIdentity* tls,
         std::shared_ptr<int> seat)
      : seat_(std::move(seat)),
        strand_(context.get_executor()),
        connection_(std::in_place, std::move(socket), handler, tls),
        descriptor_(strand_, connection_->fd()),
        other_(strand_),
        timer_(strand_),
        alarm_(strand_) {}
  ~Driver() {
    descriptor_.release();
    other_.release();
  }

  void start() {
    connection_->set_wake([weak = weak_from_this()] {
      auto self = weak.lock();
      if (!self || self->wake_posted_.exchange(true)) return;
      const Strand strand = self->strand_;
      asio::post(strand, [self = std::move(self)] {
        self->wake_posted_ = false;
        if (self->connection_) self->connection_->woken();
        self->advance();
      });
    });
    advance_soon();
  }

 private:
  // Once the present handler has returned, without waking another thread for it.
  void advance_soon() {
    asio::defer(strand_, [self = shared_from_this()] { self->advance(); });
  }

  void advance() {
    if (!connection_) return;
    // The relay may close that socket, or hand it on.
    if (other_.is_open()) other_.release();
    const Connection::Wait wait = connection_->advance();
    if (wait.what == Connection::Wait::For::closing) return close();
    set_timer(wait.timed);
    if (wait.what == Connection::Wait::For::nothing) return advance_soon();
    for (const short event : {short{POLLIN}, short{POLLOUT}}) {
      if ((wait.events & event) != 0) watch_own(event);
      if ((wait.more.other_events & event) != 0) watch_other(wait.more.other, event);
    }
    set_alarm(wait.more.deadline);
  }

  void watch_other(int socket, short event) {
    if (!other_.is_open()) other_.assign(socket);
    other_.async_wait(event == POLLIN ? Descriptor::wait_read : Descriptor::wait_write,
                      [self = shared_from_this()](const Problem& problem) {
                        if (!problem) self->advance();
                      });
  }

  void set_alarm(std::optional<Steady::time_point> deadline) {
    if (std::exchange(deadline_, deadline) == deadline) return;
    alarm_.expires_at(deadline.value_or(Steady::time_point{}));
    if (deadline)
      alarm_.async_wait([self = shared_from_this()](const Problem& problem) {
        if (!problem) self->advance();
      });
  }

  void watch_own(short event) {
    bool& armed = event == POLLIN ? reading_ : writing_;
    if (std::exchange(armed, true)) return;
    descriptor_.async_wait(event == POLLIN ? Descriptor::wait_read : Descriptor::wait_write,
                           [self = shared_from_this(), &armed](const Problem& /*problem*/) {
                             armed = false;
                             self->advance();
                           });
  }

  void set_timer(bool wanted) {
    if (!std::exchange(timed_, wanted) && !wanted) return;
    timer_.expires_after(request_patience);
    if (!wanted) return;
    timer_.async_wait([self = shared_from_this()](const Problem& problem) {
      if (!problem && self->timed_ && self->timer_.expiry() <= Steady::now()) self->close();
    });
  }

  void close() {
    set_timer(false);
    set_alarm(std::nullopt);
    other_.release();
    descriptor_.release();
    connection_.reset();
    if (Steady::now() - opened_ > 50ms) malloc_trim(0);
  }

  std::shared_ptr<int> seat_;
  Strand strand_;
  std::optional<Connection> connection_;
  Descriptor descriptor_;  // borrows the connection's socket
  Descriptor other_;       // and that of its relay, while it waits
  Timer timer_, alarm_;
  std::optional<Steady::time_point> deadline_;
  Steady::time_point opened_ = Steady::now();
  std::atomic<bool> wake_posted_ = false;
  bool reading_ = false, writing_ = false, timed_ = false;
};

class Acceptor {
 public:
  Acceptor(asio::io_context& context, Fd listener, Handler& handler, const TlsIdentity* tls)
      : context_(context),
        listener_(Strand{context.get_executor()}, listener.release()),
        pause_(listener_.get_executor()),
        handler_(handler),
        tls_(tls) {}

  void wait() {
    listener_.async_wait(Descriptor::wait_read, [this](const Problem& problem) {
      if (!problem) accept_all();
    });
  }

 private:
  void accept_all() {
    while (Fd socket = accept_from(listener_.native_handle())) {
      if (auto seat = seats_.take(peer_of(socket.get())))
        std::make_shared<Driver>(context_, std::move(socket), handler_, tls_, std::move(seat))
            ->start();
    }
    if (errno == EAGAIN || errno == ECONNABORTED) return wait();
    // Out of descriptors or memory: the backlog keeps the clients until some are free.
    pause_.expires_after(100ms);
    pause_.async_wait([this](const Problem& problem) {
      if (!problem) wait();
    });
  }

  asio::io_context& context_;
  Descriptor listener_;
  Timer pause_;
  Seats seats_;
  Handler& handler_;
  const TlsIdentity* tls_;
};

}  // namespace

struct Server::Loop {
  Handler& handler;
  asio::io_context context;
  asio::executor_work_guard<asio::io_context::executor_type> work{context.get_executor()};
  std::mutex acceptors_mutex;
  std::list<Acceptor> acceptors;
  std::vector<std::jthread> threads;

  explicit Loop(Handler& served) : handler(served) {}
};

Server::Server(Handler& handler, int threads) : loop_(std::make_unique<Loop>(handler)) {
  for (int i = 0; i < threads; ++i) {
    loop_->threads.emplace_back([&context = loop_->context] { context.run(); });
  }
}

Server::~Server() { loop_->context.stop(); }

void Server::serve(Fd listener, const TlsIdentity* tls, Handler* handler) {
  const std::scoped_lock lock{loop_->acceptors_mutex};
  loop_->acceptors
      .emplace_back(loop_->context, std::move(listener),
                    handler != nullptr ? *handler : loop_->handler, tls)
      .wait();
}

}  // namespace sortie::http

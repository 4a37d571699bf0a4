#include "http/connection.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <array>

#include "base/units.hpp"

namespace sortie::http {
namespace {

using For = Connection::Wait::For;

constexpr Connection::Wait closing{For::closing};
constexpr char tls_handshake = 0x16;
// Room for a chunk's length, which is known only after the feed has filled it.
constexpr std::string_view chunk_head = "00000000\r\n";

Error too_large(size_t limit) {
  return {Code::too_large, fmt::format("the body of this request may have at most {}",
                                       to_text(Bytes{static_cast<int64_t>(limit)}))};
}

}  // namespace

Connection::Connection(Fd socket, Handler& handler, const TlsIdentity* tls)
    : stream_(std::move(socket)),
      handler_(handler),
      tls_(tls),
      peer_(peer_of(stream_.fd())),
      parser_(Parser::for_request()) {}

// By now nothing watches the socket any more.
Connection::~Connection() {
  if (adopt_ && out_.empty()) adopt_(std::move(stream_));
}

Connection::Wait Connection::advance() {
  try {
    for (int steps = 0; steps < 64; ++steps) {
      if (const auto wait = step()) return *wait;
    }
    return {For::nothing};
  } catch (const std::exception&) {
    return closing;
  }
}

std::optional<Connection::Wait> Connection::step() {
  if (tls_ != nullptr) return sniff_tls();
  if (sent_ < out_.size()) return send();
  out_.clear();
  sent_ = 0;
  if (relay_) return relay();
  if (feed_ && feed_ready_) {
    pull();
  } else if (phase_ == Phase::upgraded && !feed_) {
    return closing;
  } else if (phase_ == Phase::upgraded && !in_.empty()) {
    feed_->receive(in_);
    in_.clear();
    feed_ready_ = true;
  } else if (phase_ == Phase::reply && !feed_) {
    end_reply();
  } else if (phase_ != Phase::request || !parse()) {
    return receive();
  }
  return std::nullopt;
}

std::optional<Connection::Wait> Connection::relay() {
  Relay::Wait wait;
  const Relay::Outcome outcome = relay_->advance({stream_, in_, *parser_}, wait);
  if (outcome == Relay::Outcome::waiting) return Wait{For::socket, wait.client, false, wait};
  if (outcome == Relay::Outcome::moved) return std::nullopt;
  relay_.reset();
  if (outcome == Relay::Outcome::cut) return closing;
  keep_alive_ = outcome == Relay::Outcome::answered;
  end_reply();
  return std::nullopt;
}

std::optional<Connection::Wait> Connection::sniff_tls() {
  char first = 0;
  const ssize_t got = recv(fd(), &first, 1, MSG_PEEK);
  if (got < 0 && errno == EAGAIN) return Wait{For::socket, POLLIN, true};
  if (got <= 0) return closing;
  if (first == tls_handshake) stream_.accept_tls(*tls_);
  tls_ = nullptr;
  return std::nullopt;
}

std::optional<Connection::Wait> Connection::send() {
  const Stream::Step step = stream_.write(std::string_view{out_}.substr(sent_));
  sent_ += step.count;
  if (step.count > 0) return std::nullopt;
  return step.wait != 0 ? Wait{For::socket, step.wait} : closing;
}

std::optional<Connection::Wait> Connection::receive() {
  std::array<char, 64 * KiB> buffer;
  const Stream::Step step = stream_.read(buffer);
  if (step.count == 0) {
    if (step.wait == 0) return closing;
    // A connection that waits keeps no buffers.
    out_.shrink_to_fit();
    if (in_.empty()) in_.shrink_to_fit();
    const bool begun = !in_.empty() || admission_;
    const bool timed =
        phase_ == Phase::draining || (phase_ == Phase::request && (begun || !peer_.user));
    return Wait{For::socket, step.wait, timed};
  }
  if (phase_ == Phase::draining) {
    drained_ += std::max<size_t>(step.count, 16 * KiB);
  } else {
    in_.append(buffer.data(), step.count);
  }
  if (drained_ > 64 * MiB || in_.size() > 256 * KiB) return closing;
  return std::nullopt;
}

// False if it needs more bytes.
bool Connection::parse() {
  try {
    refuse_if_slow();
    const size_t used = parser_->feed(in_);
    in_.erase(0, used);
    if (parser_->has_head() && !admission_) admit();
    if (relay_ || phase_ != Phase::request) return true;
    if (admission_ && absorbed_ + parser_->body.size() > admission_->body_limit) {
      throw too_large(admission_->body_limit);
    }
    if (admission_ && admission_->absorb) {
      absorbed_ += parser_->body.size();
      admission_->absorb(std::exchange(parser_->body, {}));
    }
    if (!parser_->done()) return used > 0;
    begin_reply(admission_->answer(std::exchange(parser_->body, {})));
  } catch (const std::exception& exception) {
    begin_reply(handler_.refuse(as_error(exception)));
  }
  // The first frames leave together with the head, so that the other side wakes once.
  if (phase_ == Phase::upgraded && feed_) pull();
  return true;
}

// One that trickles in would keep its connection for ever.
void Connection::refuse_if_slow() {
  if (in_.empty() || peer_.user) return;
  if (!request_began_) request_began_ = Steady::now();
  const auto kibibytes = static_cast<int64_t>(absorbed_ + parser_->body.size()) / KiB;
  if (Steady::now() > *request_began_ + (admission_ ? 30s + 1s * kibibytes : 5s))
    throw Error{Code::too_slow, "the request arrives too slowly"};
}

void Connection::admit() {
  peer_.encrypted = stream_.encrypted();
  if (!peer_.account && !peer_.user) peer_.account = std::make_shared<std::optional<uid_t>>();
  admission_ = handler_.admit(parser_->head, peer_, peer_.loopback || stream_.encrypted());
  if (admission_->at_once) return begin_reply(std::move(*admission_->at_once));
  if ((relay_ = std::move(admission_->relay))) return relay_->start(wake_);
  if (parser_->content_length > admission_->body_limit) throw too_large(admission_->body_limit);
  if (!admission_->absorb) parser_->body.reserve(parser_->content_length.value_or(0));
  if (!parser_->done() && lowercase(parser_->head.field("expect")) == "100-continue") {
    out_ = "HTTP/1.1 100 Continue\r\n\r\n";
  }
}

void Connection::begin_reply(Reply reply) {
  const Head& request = parser_->head;
  const bool open_ended = reply.feed && !reply.length;
  phase_ = reply.status == 101 ? Phase::upgraded : Phase::reply;
  keep_alive_ = parser_->done() && request.keep_alive && !request.version_1_0;
  chunked_ = phase_ == Phase::reply && open_ended && !request.version_1_0;
  if (chunked_) reply.fields.emplace_back("Transfer-Encoding", "chunked");
  if (!open_ended && reply.status != 204 && reply.status != 101 && reply.status != 304) {
    reply.fields.emplace_back("Content-Length",
                              std::to_string(reply.length.value_or(std::ssize(reply.body))));
  }
  if (phase_ == Phase::reply && !keep_alive_) reply.fields.emplace_back("Connection", "close");
  out_ += fmt::format("HTTP/1.1 {} {}\r\n", reply.status, status_text(reply.status));
  append_fields(out_, reply.fields);
  if (request.method == "HEAD") return;
  out_ += reply.body;
  feed_ = std::move(reply.feed);
  feed_ready_ = true;
  if (feed_) feed_->start(wake_);
  adopt_ = std::move(reply.adopt);
  if ((relay_ = std::move(reply.relay))) relay_->start(wake_);
}

void Connection::pull() {
  feed_ready_ = false;
  if (chunked_) out_ = chunk_head;
  const Feed::Next next = feed_->pull(out_);
  if (chunked_) {
    const size_t size = out_.size() - chunk_head.size();
    fmt::format("{:08x}", size).copy(out_.data(), 8);
    out_ += "\r\n";
    // A chunk of no bytes ends the body.
    if (size == 0) out_.clear();
    if (next == Feed::Next::end) out_ += "0\r\n\r\n";
  }
  if (next == Feed::Next::more) feed_ready_ = true;
  if (next == Feed::Next::end) feed_.reset();
}

void Connection::end_reply() {
  admission_.reset();
  absorbed_ = 0;
  request_began_.reset();
  parser_ = Parser::for_request();
  phase_ = keep_alive_ ? Phase::request : Phase::draining;
  // Closing with a request unread would reset the connection, and the reply with it.
  if (!keep_alive_) shutdown(fd(), SHUT_WR);
}

}  // namespace sortie::http

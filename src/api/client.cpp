#include "api/client.hpp"

#include <thread>

namespace sortie::api {
namespace {

Error refusal(int status, const std::string& body) {
  try {
    if (const auto problem = from_json<Problem>(body); !problem.code.empty())
      return problem.error();
  } catch (const Error&) {
    // Not from Sortie; said below.
  }
  // A proxy says so while the server behind it restarts.
  return {status >= 502 && status <= 504 ? Code::unreachable : Code::internal,
          fmt::format("the server answered {} {}", status, quote(body))};
}

}  // namespace

void Client::open(const Request& request) {
  if (!connection_ || !connection_->reusable()) {
    connection_.reset();
    Link link = dial_();
    connection_.emplace(std::move(link.stream));
    base_ = std::move(link.base);
    fields_ = std::move(link.fields);
    if (!link.token.empty()) fields_.emplace_back("Authorization", "Bearer " + link.token);
  }
  http::Fields fields = request.fields;
  fields.insert(fields.end(), fields_.begin(), fields_.end());
  if (!request.body.empty()) fields.emplace_back("Content-Type", request.type);
  frames_ = {};
  unread_.clear();
  line_start_ = 0;
  const int status =
      connection_
          ->request(request.method, fmt::format("{}{}{}", base_, prefix, request.path),
                    std::move(fields), request.body)
          .status;
  if (status >= 300) throw refusal(status, connection_->read_all());
}

std::string Client::call(const Request& request) {
  return persist([&] {
    open(request);
    std::string body = connection_->read_all();
    lost_since_.reset();
    return body;
  });
}

std::string_view Client::read_some() {
  if (!connection_) throw Error{Code::unreachable, "the connection was lost"};
  const std::string_view bytes = connection_->read_some();
  lost_since_.reset();
  return bytes;
}

std::optional<Frame> Client::next_frame() {
  while (true) {
    if (const auto frame = frames_.next()) {
      if (frame->type == frame::problem) throw from_json<Problem>(frame->body).error();
      return frame;
    }
    const std::string_view bytes = read_some();
    if (bytes.empty()) return std::nullopt;
    frames_.feed(bytes);
  }
}

std::optional<std::string> Client::next_line() {
  while (true) {
    if (const size_t end = unread_.find('\n', line_start_); end != std::string::npos) {
      const size_t start = std::exchange(line_start_, end + 1);
      return unread_.substr(start, end - start);
    }
    const std::string_view bytes = read_some();
    if (bytes.empty()) return std::nullopt;
    unread_.erase(0, std::exchange(line_start_, 0)).append(bytes);
  }
}

http::Client::Upgraded Client::upgrade() {
  return std::exchange(connection_, std::nullopt).value().upgrade();
}

bool Client::pause_after(const Error& error) {
  if (error.code() != Code::unreachable) return false;
  connection_.reset();
  if (!lost_since_) {
    lost_since_ = Steady::now();
    backoff_.reset();
  }
  if (!patience_(std::chrono::duration_cast<Duration>(Steady::now() - *lost_since_))) {
    lost_since_.reset();
    return false;
  }
  std::this_thread::sleep_for(backoff_.next());
  return true;
}

}  // namespace sortie::api

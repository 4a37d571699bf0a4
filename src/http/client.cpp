#include "http/client.hpp"

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/units.hpp"

namespace sortie::http {

const Head& Client::request(std::string_view method, std::string_view target, Fields fields,
                            std::string_view body) {
  if (std::ranges::count(fields, "Host", &Fields::value_type::first) == 0)
    fields.emplace_back("Host", "localhost");
  if (method != "GET") fields.emplace_back("Content-Length", std::to_string(body.size()));
  std::string start = fmt::format("{} {} HTTP/1.1\r\n", method, target);
  append_fields(start, fields);
  if (body.size() < 32 * KiB) start += std::exchange(body, {});
  parser_ = Parser::for_reply();
  stream_.write_all(start);
  stream_.write_all(body);
  const auto deadline = Steady::now() + 5min;
  while (!parser_->has_head()) advance(deadline);
  return parser_->head;
}

void Client::advance(std::optional<Steady::time_point> deadline) {
  size_t used = 0;
  try {
    used = parser_->feed(received_);
  } catch (const Error& error) {
    throw Error{Code::unreachable, fmt::format("the server's reply is garbled: {}", error.what())};
  }
  received_.erase(0, used);
  if (used > 0) return;
  std::array<char, 64 * KiB> buffer;
  received_.append(buffer.data(), stream_.read_some(buffer, deadline));
}

std::string_view Client::read_some() {
  parser_->body.clear();
  while (parser_->body.empty() && !parser_->done()) advance(std::nullopt);
  return parser_->body;
}

std::string Client::read_all() {
  parser_->body.clear();
  while (!parser_->done()) advance(std::nullopt);
  return std::exchange(parser_->body, {});
}

bool Client::reusable() const { return !parser_ || (parser_->done() && parser_->head.keep_alive); }

Client::Upgraded Client::upgrade() && { return {std::move(stream_), std::move(received_)}; }

}  // namespace sortie::http

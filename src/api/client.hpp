#pragma once

#include <functional>

#include "api/wire.hpp"
#include "base/binary.hpp"
#include "http/client.hpp"

namespace sortie::api {

struct Link {
  http::Stream stream;
  std::string token;    // empty where the socket itself says who calls
  std::string base;     // the path under which a proxy has the server
  http::Fields fields;  // for every request
};

struct Request {
  std::string_view method = "GET";
  std::string path;  // after /api/v1
  std::string_view body;
  std::string_view type = json_type;
  http::Fields fields;
};

// Calls the API over one connection, which it opens again when that is lost. Every call is safe to
// repeat. A problem in a reply is thrown as the Error that it stands for.
class Client {
 public:
  using Dial = std::function<Link()>;
  // Whether to try again, when the server has been out of reach for so long.
  using Patience = std::function<bool(Duration)>;

  Client(Dial dial, Patience patience)
      : dial_(std::move(dial)), patience_(patience), first_patience_(std::move(patience)) {}

  // With a connection of its own, for another thread.
  Client another() const { return {dial_, first_patience_}; }

  // The reply's body.
  std::string call(const Request& request);

  template <class Reply>
  Reply get(std::string path) {
    return from_json<Reply>(call({.path = std::move(path)}));
  }
  template <class Reply, class Body>
  Reply send(std::string_view method, std::string path, const Body& body,
             http::Fields fields = {}) {
    return from_json<Reply>(
        call({method, std::move(path), to_json(body), json_type, std::move(fields)}));
  }

  // For a reply that streams: open() it and read it inside persist(), and resume there.
  void open(const Request& request);
  // Valid until the next call; nothing at the end.
  std::optional<Frame> next_frame();
  // The same for a reply that is not made of frames; empty at the end.
  std::string_view read_some();
  // The same for one made of lines.
  std::optional<std::string> next_line();
  // Takes the connection, after a reply that switched protocols.
  http::Client::Upgraded upgrade();

  // Runs `work` again for as long as it fails to reach the server and patience lasts.
  template <class Work>
  auto persist(Work work) {
    while (true) {
      try {
        return work();
      } catch (const Error& error) {
        if (!pause_after(error)) throw;
      }
    }
  }

 private:
  bool pause_after(const Error& error);

  Dial dial_;
  Patience patience_;
  Patience first_patience_;  // never called, so that it can be copied while a call goes on
  std::optional<http::Client> connection_;
  std::string base_;
  http::Fields fields_;
  FrameReader frames_;
  std::string unread_;  // of a reply in lines
  size_t line_start_ = 0;
  std::optional<Steady::time_point> lost_since_;
  Backoff backoff_{2ms, 500ms};
};

}  // namespace sortie::api

#include "http/socket.hpp"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <nss.h>
#include <poll.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/paths.hpp"

namespace sortie::http {
namespace {

struct SocketAddress {
  union {
    sockaddr_storage storage{};
    sockaddr any;
    sockaddr_in v4;
    sockaddr_in6 v6;
    sockaddr_un local;
  };
  socklen_t length = sizeof storage;
  Fd folder;  // through which a long path is reached
};

SocketAddress unix_address(const std::string& path) {
  SocketAddress address;
  std::string way = path;
  if (way.size() >= sizeof address.local.sun_path) {
    address.folder = try_open(AT_FDCWD, std::string{parent_of(path)}, O_PATH | O_DIRECTORY);
    way = fmt::format("/proc/self/fd/{}/{}", address.folder.get(), base_name(path));
  }
  address.local.sun_family = AF_UNIX;
  way.copy(address.local.sun_path, sizeof address.local.sun_path - 1);
  address.length = sizeof address.local;
  return address;
}

SocketAddress ip_address(const Address& given) {
  SocketAddress address;
  if (inet_pton(AF_INET, given.ip.c_str(), &address.v4.sin_addr) == 1) {
    address.v4.sin_family = AF_INET;
    address.length = sizeof address.v4;
  } else if (inet_pton(AF_INET6, given.ip.c_str(), &address.v6.sin6_addr) == 1) {
    address.v6.sin6_family = AF_INET6;
    address.length = sizeof address.v6;
  } else {
    throw Error{Code::invalid, fmt::format("{} is not an IP address", quote(given.ip))};
  }
  address.v4.sin_port = htons(static_cast<uint16_t>(given.port));  // lies alike in both
  return address;
}

std::string ip_text(const sockaddr& address) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  const void* bytes = &reinterpret_cast<const sockaddr_in&>(address).sin_addr;
  if (address.sa_family == AF_INET6)
    bytes = &reinterpret_cast<const sockaddr_in6&>(address).sin6_addr;
  inet_ntop(address.sa_family, bytes, text.data(), text.size());
  return text.data();
}

void set_option(int socket, int level, int option, int value) {
  setsockopt(socket, level, option, &value, sizeof value);
}

void keep_alive(int socket) {
  set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  // A peer that vanishes is noticed within two minutes.
  set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
  set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, 60);
  set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, 10);
  set_option(socket, IPPROTO_TCP, TCP_KEEPCNT, 6);
}

// Accepted sockets inherit the options.
Fd make_socket(const SocketAddress& address, int flags) {
  Fd made{socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | flags, 0)};
  if (!made) throw system_error("make a socket");
  if (address.any.sa_family == AF_UNIX) return made;
  keep_alive(made.get());
  return made;
}

Fd listen_on(const SocketAddress& address, std::string_view name) {
  Fd listener = make_socket(address, SOCK_NONBLOCK);
  set_option(listener.get(), SOL_SOCKET, SO_REUSEADDR, 1);
  if (bind(listener.get(), &address.any, address.length) != 0 ||
      listen(listener.get(), SOMAXCONN) != 0) {
    throw system_error("listen on", name);
  }
  return listener;
}

Error unreachable(std::string_view name, int number) {
  return {Code::unreachable, system_error("connect to", name, number).what()};
}

}  // namespace

Address Address::parse(std::string_view text) {
  const size_t colon = text.rfind(':');
  const auto port = to_integer(text.substr(colon + 1));
  if (colon == std::string_view::npos || !port || *port < 0 || *port > 65535) {
    throw Error{Code::invalid, fmt::format("{} is not an address with a port", quote(text))}.hint(
        "write it like 127.0.0.1:7420");
  }
  std::string_view ip = text.substr(0, colon);
  if (ip.starts_with('[') && ip.ends_with(']')) ip = ip.substr(1, ip.size() - 2);
  Address address{std::string{ip == "localhost" ? "127.0.0.1" : ip}, static_cast<int>(*port)};
  ip_address(address);
  return address;
}

std::string Address::str() const {
  return contains(ip, ":") ? fmt::format("[{}]:{}", ip, port) : fmt::format("{}:{}", ip, port);
}

std::vector<Address> resolve(const std::string& host, int port) {
  // A static program can load none of the machine's own modules for names.
  static const int built_in = __nss_configure_lookup("hosts", "files dns");
  addrinfo wanted{}, *found = nullptr;
  wanted.ai_socktype = SOCK_STREAM;
  if (const int problem = getaddrinfo(host.c_str(), nullptr, &wanted, &found);
      problem != 0 || built_in != 0)
    throw Error{problem == EAI_AGAIN ? Code::unreachable : Code::invalid,
                fmt::format("cannot find the host {}: {}", quote(host), gai_strerror(problem))}
        .hint("check the address");
  std::vector<Address> all;
  for (const addrinfo* each = found; each != nullptr; each = each->ai_next)
    all.push_back({ip_text(*each->ai_addr), port});
  freeaddrinfo(found);
  return all;
}

Fd connect_unix(const std::string& path) {
  const SocketAddress address = unix_address(path);
  Fd socket = make_socket(address, 0);  // blocks while the backlog is full
  if (connect(socket.get(), &address.any, address.length) != 0) throw unreachable(path, errno);
  set_option(socket.get(), SOL_SOCKET, SO_SNDBUF, 512 * 1024);  // for logs and packs
  set_nonblocking(socket.get());
  return socket;
}

Fd connect_tcp(const Address& address, Duration patience) {
  const SocketAddress target = ip_address(address);
  Fd socket = make_socket(target, SOCK_NONBLOCK);
  int problem = connect(socket.get(), &target.any, target.length) == 0 ? 0 : errno;
  if (problem == EINPROGRESS) {
    socklen_t length = sizeof problem;
    problem = ETIMEDOUT;
    if (wait_for(socket.get(), POLLOUT, Steady::now() + patience)) {
      getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &problem, &length);
    }
  }
  if (problem != 0) throw unreachable(address.str(), problem);
  return socket;
}

Fd connect_any(std::vector<Address>& addresses, Duration patience) {
  std::vector<Fd> sockets;
  std::vector<pollfd> watched;
  int problem = ETIMEDOUT;
  for (const Address& address : addresses) {
    const SocketAddress target = ip_address(address);
    const Fd& made = sockets.emplace_back(
        socket(target.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    const bool begun = connect(made.get(), &target.any, target.length) == 0 || errno == EINPROGRESS;
    if (!begun) problem = errno;
    watched.push_back({begun ? made.get() : -1, POLLOUT, 0});
  }
  const auto deadline = Steady::now() + patience;
  while (std::ranges::count(watched, -1, &pollfd::fd) < std::ssize(watched) &&
         poll(watched.data(), watched.size(), poll_timeout(deadline)) != 0) {
    for (size_t i = 0; i < watched.size(); ++i) {
      if (watched[i].revents == 0) continue;
      socklen_t length = sizeof problem;
      getsockopt(std::exchange(watched[i].fd, -1), SOL_SOCKET, SO_ERROR, &problem, &length);
      if (problem != 0) continue;
      std::swap(addresses.front(), addresses[i]);
      keep_alive(sockets[i].get());
      return std::move(sockets[i]);
    }
  }
  throw unreachable(addresses.empty() ? "no address" : addresses.front().str(), problem);
}

Fd listen_unix(const std::string& path) {
  unlink(path.c_str());
  return listen_on(unix_address(path), path);
}

Fd listen_tcp(const Address& address) { return listen_on(ip_address(address), address.str()); }

Fd accept_from(int listener) {
  return Fd{accept4(listener, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC)};
}

std::vector<Address> addresses_of(int listener) {
  SocketAddress own;
  getsockname(listener, &own.any, &own.length);
  const Address bound{ip_text(own.any), ntohs(own.v4.sin_port)};
  if (bound.ip != "0.0.0.0" && bound.ip != "::") return {bound};
  std::vector<Address> all;
  ifaddrs* interfaces = nullptr;
  if (getifaddrs(&interfaces) != 0) throw system_error("list the network interfaces");
  for (const ifaddrs* each = interfaces; each != nullptr; each = each->ifa_next) {
    if (each->ifa_addr == nullptr || (each->ifa_flags & (IFF_UP | IFF_LOOPBACK)) != IFF_UP)
      continue;
    const int family = each->ifa_addr->sa_family;
    if (family != AF_INET && family != own.any.sa_family) continue;
    const std::string ip = ip_text(*each->ifa_addr);
    if (!ip.starts_with("fe80:")) all.push_back({ip, bound.port});
  }
  freeifaddrs(interfaces);
  if (all.empty()) all.push_back({"127.0.0.1", bound.port});
  return all;
}

Peer peer_of(int socket) {
  SocketAddress other;
  if (getpeername(socket, &other.any, &other.length) != 0) return {};
  if (other.any.sa_family != AF_UNIX) {
    SocketAddress own;
    if (getsockname(socket, &own.any, &own.length) != 0) return {};
    const auto unmapped = [](const SocketAddress& address) {
      const std::string ip = ip_text(address.any);
      return ip.starts_with("::ffff:") ? ip.substr(7) : ip;
    };
    const std::string ip = unmapped(other);
    return {.loopback = ip.starts_with("127.") || ip == "::1",
            .address = ip,
            .port = ntohs(other.v4.sin_port),
            .called = {unmapped(own), ntohs(own.v4.sin_port)}};
  }
  ucred credentials{};
  socklen_t length = sizeof credentials;
  if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &credentials, &length) != 0) return {};
  return {credentials.uid, true};
}

}  // namespace sortie::http

#include "base/digest.hpp"

// The low-level functions, because the first EVP digest costs each process milliseconds.
#define OPENSSL_SUPPRESS_DEPRECATED
#include <fcntl.h>
#include <openssl/crypto.h>
#include <openssl/sha.h>
#include <sys/random.h>

#include "base/error.hpp"
#include "base/fd.hpp"
#include "base/text.hpp"

namespace sortie {

Hasher::Hasher() {
  static_assert(sizeof(SHA256_CTX) <= sizeof state_);
  SHA256_Init(reinterpret_cast<SHA256_CTX*>(state_.data()));
}

void Hasher::add(std::string_view bytes) {
  SHA256_Update(reinterpret_cast<SHA256_CTX*>(state_.data()), bytes.data(), bytes.size());
}

Digest Hasher::finish() {
  std::array<char, Digest::size> bytes;
  SHA256_Final(reinterpret_cast<unsigned char*>(bytes.data()),
               reinterpret_cast<SHA256_CTX*>(state_.data()));
  return Digest::from_bytes({bytes.data(), bytes.size()});
}

Digest Digest::of(std::initializer_list<std::string_view> parts) {
  Hasher hasher;
  for (const std::string_view part : parts) hasher.add(part);
  return hasher.finish();
}

Digest Digest::from_bytes(std::string_view bytes) {
  if (bytes.size() != size) throw Error{Code::invalid, "a digest has 32 bytes"};
  Digest digest;
  bytes.copy(digest.bytes_.data(), size);
  return digest;
}

Digest Digest::parse(std::string_view hex) {
  const auto bytes = from_hex(hex);
  if (!bytes || bytes->size() != size) {
    throw Error{Code::invalid, fmt::format("{} is not 64 hexadecimal digits", quote(hex))};
  }
  return from_bytes(*bytes);
}

std::string Digest::str() const { return to_hex(bytes()); }

std::string random_hex(size_t length) {
  std::string bytes(length, '\0');
  // Kernels before 3.17 have no getrandom.
  if (getrandom(bytes.data(), length, 0) != static_cast<ssize_t>(length) &&
      read_up_to(open_file("/dev/urandom", O_RDONLY).get(), bytes) != length) {
    throw Error{Code::system, "the system gives no random bytes"};
  }
  return to_hex(bytes);
}

bool same_secret(std::string_view a, std::string_view b) {
  return a.size() == b.size() && CRYPTO_memcmp(a.data(), b.data(), a.size()) == 0;
}

}  // namespace sortie

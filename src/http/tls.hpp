#pragma once

#include <memory>
#include <string_view>

#include "base/digest.hpp"
#include "base/error.hpp"
#include "http/stream.hpp"

namespace sortie::http {

// For this folder alone.

Error tls_error(Code code, std::string_view action);
std::shared_ptr<::ssl_ctx_st> make_context();
Digest fingerprint_of(const ::x509_st* certificate);
// SSL_CERT_FILE, or else the machine's bundle, wherever its distribution keeps that.
void trust_authorities(::ssl_ctx_st* context);

}  // namespace sortie::http

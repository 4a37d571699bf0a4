#include "http/tls.hpp"

#include <fmt/format.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <memory>

#include "base/files.hpp"
#include "base/process.hpp"
#include "http/stream.hpp"

namespace sortie::http {
namespace {

template <class Object>
std::string pem_of(Object write) {
  const std::shared_ptr<BIO> memory{BIO_new(BIO_s_mem()), BIO_free};
  write(memory.get());
  char* bytes = nullptr;
  const long length = BIO_get_mem_data(memory.get(), &bytes);
  return {bytes, static_cast<size_t>(length)};
}

bool is_ip(std::string_view host) {
  return contains(host, ":") || host.find_first_not_of("0123456789.") == std::string_view::npos;
}

bool add_extension(X509* certificate, int kind, const std::string& value) {
  const std::shared_ptr<X509_EXTENSION> extension{
      X509V3_EXT_conf_nid(nullptr, nullptr, kind, value.c_str()), X509_EXTENSION_free};
  return extension && X509_add_ext(certificate, extension.get(), -1) == 1;
}

}  // namespace

Error tls_error(Code code, std::string_view action) {
  const char* cause = ERR_reason_error_string(ERR_get_error());
  ERR_clear_error();
  return {code,
          fmt::format("{}: {}", action, cause != nullptr ? cause : "the connection was lost")};
}

std::shared_ptr<ssl_ctx_st> make_context() {
  // The machine's OpenSSL settings may name modules that a static program cannot load.
  OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG, nullptr);
  std::shared_ptr<SSL_CTX> context{SSL_CTX_new(TLS_method()), SSL_CTX_free};
  if (!context) throw tls_error(Code::system, "cannot set up TLS");
  // The git of older clusters knows no newer one.
  SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION);
  SSL_CTX_set_cipher_list(context.get(), "ECDHE+AESGCM:ECDHE+CHACHA20");
  SSL_CTX_set_mode(context.get(), SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_RELEASE_BUFFERS |
                                      SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
  SSL_CTX_set_options(context.get(), SSL_OP_IGNORE_UNEXPECTED_EOF | SSL_OP_NO_RENEGOTIATION);
  return context;
}

Digest fingerprint_of(const x509_st* certificate) {
  unsigned char* encoded = nullptr;
  const int length = certificate != nullptr ? i2d_X509(certificate, &encoded) : 0;
  if (length <= 0) return {};
  const Digest digest =
      Digest::of({{reinterpret_cast<char*>(encoded), static_cast<size_t>(length)}});
  OPENSSL_free(encoded);
  return digest;
}

void trust_authorities(ssl_ctx_st* context) {
  for (const std::string& bundle :
       {variable("SSL_CERT_FILE").value_or(""), std::string{"/etc/ssl/certs/ca-certificates.crt"},
        std::string{"/etc/pki/tls/certs/ca-bundle.crt"}, std::string{"/etc/ssl/ca-bundle.pem"},
        std::string{"/etc/ssl/cert.pem"}}) {
    if (exists(bundle) && SSL_CTX_load_verify_file(context, bundle.c_str()) == 1) break;
  }
  ERR_clear_error();
}

TlsIdentity TlsIdentity::generate(const Strings& hosts) {
  TlsIdentity identity;
  identity.context_ = make_context();
  const std::shared_ptr<EVP_PKEY> key{EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"),
                                      EVP_PKEY_free};
  const std::shared_ptr<X509> owned{X509_new(), X509_free};
  X509* certificate = owned.get();
  X509_NAME* name = X509_get_subject_name(certificate);
  X509_NAME_add_entry_by_txt(
      name, "CN", MBSTRING_ASC,
      reinterpret_cast<const unsigned char*>(("sortied " + random_hex(8)).c_str()), -1, -1, 0);
  X509_set_issuer_name(certificate, name);
  X509_set_version(certificate, X509_VERSION_3);
  ASN1_INTEGER_set(X509_get_serialNumber(certificate), 1);
  X509_gmtime_adj(X509_getm_notBefore(certificate), -86400);
  X509_gmtime_adj(X509_getm_notAfter(certificate), 3650L * 86400);
  Strings names{"DNS:localhost", "IP:127.0.0.1"};
  for (const std::string& host : hosts) names.push_back((is_ip(host) ? "IP:" : "DNS:") + host);
  if (!key || !add_extension(certificate, NID_subject_alt_name, join(names, ",")) ||
      X509_set_pubkey(certificate, key.get()) != 1 ||
      X509_sign(certificate, key.get(), EVP_sha256()) <= 0 ||
      SSL_CTX_use_certificate(identity.context_.get(), certificate) != 1 ||
      SSL_CTX_use_PrivateKey(identity.context_.get(), key.get()) != 1) {
    throw tls_error(Code::system, "cannot make a certificate");
  }
  identity.fingerprint_ = fingerprint_of(certificate);
  return identity;
}

TlsIdentity TlsIdentity::load(const std::string& certificate, const std::string& key) {
  TlsIdentity identity;
  SSL_CTX* context = (identity.context_ = make_context()).get();
  for (const std::string& path : {certificate, key}) open_file(path, O_RDONLY);
  SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void*) { return 0; });
  if (SSL_CTX_use_certificate_chain_file(context, certificate.c_str()) != 1)
    throw tls_error(Code::invalid,
                    fmt::format("{} holds no certificate in PEM", quote(certificate)));
  if (SSL_CTX_use_PrivateKey_file(context, key.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(context) != 1)
    throw tls_error(
        Code::invalid,
        fmt::format("{} does not hold that certificate's key in PEM, without a passphrase",
                    quote(key)));
  identity.fingerprint_ = fingerprint_of(SSL_CTX_get0_certificate(context));
  return identity;
}

std::string TlsIdentity::certificate() const {
  return pem_of(
      [&](BIO* out) { PEM_write_bio_X509(out, SSL_CTX_get0_certificate(context_.get())); });
}

std::string TlsIdentity::key() const {
  return pem_of([&](BIO* out) {
    PEM_write_bio_PrivateKey(out, SSL_CTX_get0_privatekey(context_.get()), nullptr, nullptr, 0,
                             nullptr, nullptr);
  });
}

Stream::Certificate Stream::connect_tls(const std::string& host, bool ask_authorities,
                                        Steady::time_point deadline) {
  const auto context = make_context();
  if (ask_authorities) trust_authorities(context.get());
  start_tls(context.get());
  if (!is_ip(host))
    SSL_ctrl(tls_.get(), SSL_CTRL_SET_TLSEXT_HOSTNAME, TLSEXT_NAMETYPE_host_name,
             const_cast<char*>(host.c_str()));
  if (SSL_set1_host(tls_.get(), host.c_str()) != 1)
    throw tls_error(Code::system, "cannot start TLS");
  for (Step step; (step = tls_step(SSL_connect(tls_.get()))).count == 0;) wait(step.wait, deadline);
  X509* shown = SSL_get0_peer_certificate(tls_.get());
  const long verdict =
      shown != nullptr ? SSL_get_verify_result(tls_.get()) : X509_V_ERR_UNSPECIFIED;
  Certificate certificate{fingerprint_of(shown)};
  if (shown != nullptr) certificate.pem = pem_of([&](BIO* out) { PEM_write_bio_X509(out, shown); });
  if (verdict != X509_V_OK) certificate.doubt = X509_verify_cert_error_string(verdict);
  return certificate;
}

}  // namespace sortie::http

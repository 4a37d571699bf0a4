#include "cloud/mail.hpp"

#include <curl/curl.h>
#include <fmt/format.h>

#include <array>
#include <ctime>
#include <memory>

#include "base/digest.hpp"
#include "base/error.hpp"
#include "base/process.hpp"
#include "base/unicode.hpp"
#include "cloud/web.hpp"

namespace sortie::cloud {
namespace {

// In Base64 throughout, so that no text can add a field or end the message.
std::string compose(const MailSettings& settings, const std::string& to, std::string_view subject,
                    std::string_view text) {
  std::array<char, 64> date{};
  const time_t moment = time(nullptr);
  tm parts{};
  strftime(date.data(), date.size(), "%a, %d %b %Y %H:%M:%S +0000", gmtime_r(&moment, &parts));
  Strings words;
  while (!subject.empty()) {
    const std::string_view part = subject.substr(0, 42);
    const size_t length = part.size() - (part.size() < subject.size() ? unfinished_tail(part) : 0);
    words.push_back(fmt::format("=?UTF-8?B?{}?=", to_base64(part.substr(0, length))));
    subject.remove_prefix(length);
  }
  std::string message = fmt::format(
      "Date: {}\r\nFrom: Sortie <{}>\r\nTo: <{}>\r\nMessage-ID: <{}{}>\r\nSubject: {}\r\n"
      "Auto-Submitted: auto-generated\r\nMIME-Version: 1.0\r\nContent-Type: text/plain; "
      "charset=utf-8\r\nContent-Transfer-Encoding: base64\r\n\r\n",
      date.data(), settings.from, to, random_hex(12), settings.from.substr(settings.from.find('@')),
      join(words, "\r\n "));
  for (size_t at = 0; at < text.size(); at += 57)
    message += to_base64(text.substr(at, 57)) + "\r\n";
  return message;
}

size_t give(char* buffer, size_t /*one*/, size_t most, void* context) {
  auto& rest = *static_cast<std::string_view*>(context);
  const size_t count = rest.copy(buffer, most);
  rest.remove_prefix(count);
  return count;
}

}  // namespace

void send_mail(const MailSettings& settings, const std::string& to, std::string_view subject,
               std::string_view text) {
  const WebClient starts_libcurl;
  const std::unique_ptr<CURL, void (*)(CURL*)> handle{curl_easy_init(), curl_easy_cleanup};
  const std::unique_ptr<curl_slist, void (*)(curl_slist*)> recipients{
      curl_slist_append(nullptr, to.c_str()), curl_slist_free_all};
  const std::string message = compose(settings, to, subject, text);
  std::string_view rest = message;
  std::array<char, CURL_ERROR_SIZE> detail{};
  CURL* curl = handle.get();
  curl_easy_setopt(curl, CURLOPT_URL, settings.server.c_str());
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_PROXY, "");
  curl_easy_setopt(curl, CURLOPT_TIMEOUT, 20L);
  curl_easy_setopt(curl, CURLOPT_USE_SSL,
                   static_cast<long>(settings.insecure ? CURLUSESSL_NONE : CURLUSESSL_ALL));
  if (const auto bundle = variable("SSL_CERT_FILE"))
    curl_easy_setopt(curl, CURLOPT_CAINFO, bundle->c_str());
  if (!settings.username.empty()) {
    curl_easy_setopt(curl, CURLOPT_USERNAME, settings.username.c_str());
    curl_easy_setopt(curl, CURLOPT_PASSWORD, settings.password.c_str());
  }
  curl_easy_setopt(curl, CURLOPT_MAIL_FROM, settings.from.c_str());
  curl_easy_setopt(curl, CURLOPT_MAIL_RCPT, recipients.get());
  curl_easy_setopt(curl, CURLOPT_UPLOAD, 1L);
  curl_easy_setopt(curl, CURLOPT_READFUNCTION, give);
  curl_easy_setopt(curl, CURLOPT_READDATA, &rest);
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, detail.data());
  if (const CURLcode result = curl_easy_perform(curl); result != CURLE_OK)
    throw Error{Code::unreachable, detail[0] != 0 ? detail.data() : curl_easy_strerror(result)};
}

}  // namespace sortie::cloud

#pragma once

#include <string>
#include <string_view>

#include "api/image_wire.hpp"
#include "cli/command.hpp"
#include "cli/session.hpp"

namespace sortie::cli {

// What the commands that take images share.

// As it was typed, but with an absolute path if it has one. One that is not in the current folder
// is looked for in `other_folder`.
std::string locate_image(const std::string& text, const std::string& other_folder = {});

// The caller's variables about proxies and credentials.
Environment registry_variables(Session& session);

constexpr Flag username_flag{
    "--username", "NAME",
    "At the registry; the password is asked for, or is a line of standard input"};
std::optional<api::Login> registry_login(const Arguments& arguments);

api::NamedImage pull_image(Session& session, api::Pull request);

// Makes the request, and again after pulling the job's image if the server lacks that.
template <class Request>
auto with_image(Session& session, const JobSpec& job, Request request) {
  try {
    return request();
  } catch (const Error& error) {
    if (error.code() != Code::image_missing) throw;
  }
  pull_image(session, {.job = job});
  return request();
}

// "python:3.12 (3f2a9c1d07be), 120 MiB"
std::string image_text(const api::NamedImage& image);
// The first twelve digits.
std::string brief_digest(std::string_view digest);

}  // namespace sortie::cli

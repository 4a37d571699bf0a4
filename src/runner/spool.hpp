#pragma once

#include <array>

#include "api/log_records.hpp"
#include "api/runner_protocol.hpp"
#include "core/mask.hpp"

namespace sortie {

// Keeps an attempt's output and its latest report on disk, until the server has confirmed them.
class Spool {
 public:
  Spool(const std::string& run_folder, Bytes log_size);
  static std::string log_path(const std::string& run_folder);
  static std::string series_path(const std::string& run_folder);

  void append(api::LogStream stream, std::string_view bytes);
  // From now on these show as ***. At the end, what was held back for their sake is written, and
  // they are taken out of the notices too.
  void mask(const Strings& secrets) { masks_.fill(Mask{secrets}); }
  void unmask(api::Report& report);
  // The end of both streams, as evidence.
  std::string last_output() const;
  void forget_output() { recent_.clear(); }
  api::LogWriter& log() { return log_; }
  // Of metrics and usage. It may be used from another thread than the rest.
  api::LogWriter& series() { return series_; }

  // A full disk does not stop it: the report then lives in this process alone.
  void save(const api::Report& report);
  // What an earlier runner saved last.
  api::Report load() const;
  // For when the server is slow to take over: makes all of it survive a power cut.
  void sync() const;

 private:
  void write(api::LogStream stream, std::string_view bytes);

  std::string folder_;
  std::array<Mask, 2> masks_;
  api::LogWriter log_, series_;
  std::string recent_;
  Fd reports_;
  int64_t reports_size_ = 0;
};

}  // namespace sortie

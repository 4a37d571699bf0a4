#include "runner/spool.hpp"

#include "base/binary.hpp"
#include "base/files.hpp"
#include "base/paths.hpp"

namespace sortie {
namespace {

constexpr size_t evidence_size = 32 * KiB;

// Frames, of which the last whole one counts. The first names the attempt, since after a power cut
// a folder that was wiped and used again may hold those of the one before.
constexpr char owner_frame = 'I';
std::string reports_path(const std::string& folder) { return join_path(folder, "reports"); }

}  // namespace

Spool::Spool(const std::string& run_folder, Bytes log_size)
    : folder_(run_folder),
      log_(log_path(run_folder), log_size),
      series_(series_path(run_folder), log_size) {}

std::string Spool::series_path(const std::string& run_folder) {
  return join_path(run_folder, "series");
}

std::string Spool::log_path(const std::string& run_folder) { return join_path(run_folder, "log"); }

void Spool::append(api::LogStream stream, std::string_view bytes) {
  Mask& mask = masks_[static_cast<size_t>(stream)];
  mask.empty() ? write(stream, bytes) : write(stream, mask.pass(bytes));
}

void Spool::unmask(api::Report& report) {
  for (const auto stream : {api::LogStream::out, api::LogStream::error})
    write(stream, masks_[static_cast<size_t>(stream)].finish());
  for (std::string& notice : report.notices) {
    notice = masks_[0].pass(notice);
    notice += masks_[0].finish();
  }
}

void Spool::write(api::LogStream stream, std::string_view bytes) {
  for (size_t at = 0; at < bytes.size(); at += api::largest_log_record)
    log_.append(stream, bytes.substr(at, api::largest_log_record), now());
  recent_ += bytes.substr(bytes.size() - std::min(bytes.size(), evidence_size));
  if (recent_.size() > 2 * evidence_size) recent_ = last_output();
}

std::string Spool::last_output() const {
  return recent_.substr(recent_.size() - std::min(recent_.size(), evidence_size));
}

void Spool::save(const api::Report& report) {
  try {
    std::string frame = reports_size_ == 0 ? make_frame(owner_frame, base_name(folder_)) : "";
    put_frame(frame, api::frame::report, to_json(report));
    if (!reports_) reports_ = open_file(reports_path(folder_), O_WRONLY | O_CREAT);
    write_at(reports_.get(), frame, reports_size_, "the spool");
    reports_size_ += std::ssize(frame);
  } catch (const Error&) {
    // The uplink still has it.
  }
}

api::Report Spool::load() const {
  api::Report last;
  FrameReader frames;
  frames.feed(read_file(reports_path(folder_)).value_or(""));
  try {
    while (const auto frame = frames.next()) {
      if (frame->type != owner_frame) last = from_json<api::Report>(frame->body);
      if (frame->type == owner_frame && frame->body != base_name(folder_)) break;
    }
  } catch (const Error&) {
    // Torn by a power cut: the one before counts.
  }
  return last;
}

void Spool::sync() const {
  try {
    if (reports_) sync_file(reports_.get(), "the spool");
    api::LogFiles{log_path(folder_)}.sync();
    api::LogFiles{series_path(folder_)}.sync();
    sync_folder(folder_);
    sync_folder(std::string{parent_of(folder_)});
  } catch (const Error&) {
    // The page cache still has it, and the server may yet come.
  }
}

}  // namespace sortie

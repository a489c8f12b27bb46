#include "coordinator/report/folder/run_files.hpp"

#include <algorithm>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/child.hpp"
#include "coordinator/report/embedded.hpp"
#include "coordinator/report/reports.hpp"

namespace coord::report {
namespace {

constexpr const char* coverage_folder = "coverage";
constexpr const char* combined_coverage = ".coverage";

/// Opens `path` under `root`, creating its folders. No link is followed, so nothing outside can be reached.
Fd open_below(const fs::path& root, const fs::path& path, int flags) {
  Fd folder(::open(root.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  for (const fs::path& name : path.parent_path()) {
    if (!folder) break;
    if (::mkdirat(folder.get(), name.c_str(), 0777) != 0 && errno != EEXIST) return {};
    folder = Fd(::openat(folder.get(), name.c_str(), O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  }
  if (!folder) return {};
  return Fd(::openat(folder.get(), path.filename().c_str(),
                     flags | O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666));
}

/// Removes a file, and the folders under `root` that it leaves empty.
void remove_below(const fs::path& root, const fs::path& path) {
  if (::unlink((root / path).c_str()) != 0) return;
  fs::path folder = path.parent_path();
  while (!folder.empty() && ::rmdir((root / folder).c_str()) == 0) folder = folder.parent_path();
}

Strings suite_python(const RunSetup& setup, const fs::path& root) {
  Strings command = setup.defaults.python;
  for (std::string& word : command) word = replace_all(word, "{root}", root.string());
  return command;
}

}  // namespace

RunFiles::RunFiles(fs::path out, Opening opening) : out_(std::move(out)) {
  make_folders(out_);
  if (::access(out_.c_str(), W_OK | X_OK) != 0) {
    throw Error("cannot write to the folder {}: {}. Choose another with --out", out_.string(), errno_text());
  }
  for (const char* name : report_names) {
    if (::unlink((out_ / name).c_str()) != 0 && errno != ENOENT) {
      throw Error("cannot replace {}: {}. Choose another folder with --out", (out_ / name).string(),
                  errno_text());
    }
  }
  if (opening == Opening::new_run) remove_earlier_files();
}

void RunFiles::append(const RunRecord& run, const msg::Output& output) {
  const auto append_to = [&](const std::string& path, std::string_view bytes) {
    if (!write_all(open(path, O_APPEND).get(), bytes))
      throw Error("cannot write {}: {}", (out_ / path).string(), errno_text());
  };
  const std::string path = run.log_of(output.attempt);
  const std::string source = replace_all(printable(output.source), "/", ".");
  if (!source.empty()) append_to(fs::path(path).replace_extension(source + ".log"), output.bytes);
  const bool is_same_source = (source.empty() && !last_sources_.contains(output.attempt)) ||
                              std::exchange(last_sources_[output.attempt], source) == source;
  if (!is_same_source) append_to(path, fmt::format("\n==> {} <==\n", source.empty() ? "job" : source));
  append_to(path, output.bytes);
}

void RunFiles::store(const RunRecord& run, const msg::FilePiece& piece) {
  if (!stays_inside(piece.path)) {
    throw Error("{} sent the file '{}', which would lie outside {}", run.node_of(piece.attempt).name(),
                printable(piece.path), out_.string());
  }
  const std::string path = piece.kind == msg::FileKind::artifact
                               ? fmt::format("{}/{}/{}", artifacts_folder,
                                             fs::path(run.log_of(piece.attempt)).stem().string(), piece.path)
                               : fmt::format("{}/attempt-{}.{}", coverage_folder, piece.attempt,
                                             replace_all(piece.path, "/", "."));
  const Fd file = open(path, piece.offset == 0 ? O_TRUNC : O_APPEND);
  if (static_cast<std::uint64_t>(::lseek(file.get(), 0, SEEK_END)) != piece.offset) {
    throw Error("{} is incomplete: the part before byte {} is missing", (out_ / path).string(), piece.offset);
  }
  if (!write_all(file.get(), piece.bytes))
    throw Error("cannot write {}: {}", (out_ / path).string(), errno_text());
}

fs::path RunFiles::combine_coverage(const RunRecord& run) {
  const fs::path parts = fs::absolute(out_ / coverage_folder);
  fs::path combined = fs::absolute(out_ / combined_coverage);
  if (!fs::exists(parts)) throw Error("no worker measured coverage. Is coverage.py installed on the nodes?");

  const RunSetup& setup = run.started.setup;
  const fs::path root = fs::path(setup.base) / setup.root;
  Strings command = suite_python(setup, root);
  command.insert(command.end(),
                 {"-c", std::string(embedded_file("combine_coverage.py")), parts, setup.base, combined});
  note_written(combined_coverage);
  const Captured done = capture({.command = std::move(command), .cwd = root});
  if (done.ok()) return combined;
  const Strings lines = split_lines(trim(done.err));
  throw Error("cannot combine the coverage data in {}: {}", parts.string(),
              lines.empty() ? "Python " + done.status->describe() : printable(lines.back()));
}

void RunFiles::remove_earlier_files() {
  const auto ledger = try_read_file(out_ / file_list_name);
  if (!ledger) return;
  for (const std::string& path : split(*ledger, '\0')) {
    if (stays_inside(path)) remove_below(out_, path);
  }
  remove_below(out_, file_list_name);
}

void RunFiles::note_written(const std::string& path) {
  if (!ledger_) ledger_ = open_below(out_, file_list_name, O_APPEND);
  if (!ledger_ || !write_all(ledger_.get(), path + '\0')) {
    throw Error("cannot write {}: {}", (out_ / file_list_name).string(), errno_text());
  }
  written_.insert(path);
}

Fd RunFiles::open(const std::string& path, int flags) {
  const bool is_new = !written_.contains(path);
  Fd file = open_below(out_, path, is_new ? flags | O_TRUNC : flags);
  if (!file) throw Error("cannot write {}: {}", printable((out_ / path).string()), errno_text());
  if (is_new) note_written(path);
  return file;
}

}  // namespace coord::report

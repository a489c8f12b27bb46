#include "coordinator/store/history/database.hpp"

#include <algorithm>
#include <array>

#include <SQLiteCpp/Database.h>
#include <SQLiteCpp/Statement.h>
#include <SQLiteCpp/Transaction.h>
#include <sqlite3.h>

#include "common/wire/packing.hpp"
#include "coordinator/store/journal/run_folder.hpp"

namespace coord::store {
namespace {

constexpr int database_format = 2;
constexpr int busy_milliseconds = 60'000;
constexpr Seconds row_lifetime{90 * 24 * 3600};
constexpr Seconds run_lifetime{400 * 24 * 3600};

// A job's tests share one row: they are always read and written together, and a million rows would be slow.
// Each of these leads from one format to the next.
constexpr std::array<const char*, database_format> upgrades{R"(
  CREATE TABLE jobs (file TEXT, variant TEXT, part INTEGER, arch TEXT, written REAL, summary BLOB, tests BLOB,
                     PRIMARY KEY (file, variant, part, arch));
  CREATE TABLE failures (file TEXT, variant TEXT, part INTEGER, arch TEXT, written REAL, ids BLOB,
                         PRIMARY KEY (file, variant, part, arch));
  CREATE TABLE nodes (name TEXT PRIMARY KEY, written REAL, speed REAL);
)",
                                                            R"(
  CREATE TABLE runs (time INTEGER PRIMARY KEY, id TEXT, commit_id TEXT, written REAL, learned_until REAL);
)"};

/// A job's tests as they are stored: in columns, so that no field's name is repeated. Times are microseconds.
struct TestColumns {
  Strings id;
  std::vector<std::optional<std::uint64_t>> expected;
  std::vector<std::uint64_t> latest;
  std::vector<std::uint64_t> usual;
  std::vector<int> runs;
  std::vector<std::uint32_t> red_runs;
  std::vector<std::uint32_t> mixed_runs;
  std::vector<int> absences;
  std::vector<int> passes;  ///< Format 1 lacks this column and those after it.
  std::vector<RunTime> first_pass;
  std::vector<RunTime> last_pass;
  Strings earlier;
  Strings quarantine;
  COORD_FIELDS(id, expected, latest, usual, runs, red_runs, mixed_runs, absences, passes, first_pass,
               last_pass, earlier, quarantine)
};

/// Format 1 has the outcomes of the last runs, without their dates.
Outcomes undated_outcomes(const TestHistory& test) {
  Streaks streaks;
  for (int age = std::min(test.runs, TestHistory::remembered_runs) - 1; age >= 0; --age) {
    const std::uint32_t bit = 1U << static_cast<unsigned>(age);
    const Verdict verdict = (test.red_runs & bit) != 0     ? Verdict::failed
                            : (test.mixed_runs & bit) != 0 ? Verdict::flaky
                                                           : Verdict::passed;
    if (streaks.empty() || streaks.back().verdict != verdict) streaks.push_back({.verdict = verdict});
    ++streaks.back().runs;
  }
  return Outcomes::of(std::move(streaks));
}

std::uint64_t to_microseconds(Seconds time) {
  return std::chrono::round<std::chrono::microseconds>(std::clamp(time, Seconds{}, longest_time)).count();
}

Seconds from_microseconds(std::uint64_t count) { return Seconds(static_cast<double>(count) / 1e6); }

std::string pack_tests(const std::vector<TestHistory>& tests) {
  TestColumns columns;
  for (const TestHistory& test : tests) {
    columns.id.push_back(test.id);
    columns.expected.push_back(test.expected ? std::optional(to_microseconds(*test.expected)) : std::nullopt);
    columns.latest.push_back(to_microseconds(test.latest));
    columns.usual.push_back(to_microseconds(test.usual));
    columns.runs.push_back(test.runs);
    columns.red_runs.push_back(test.red_runs);
    columns.mixed_runs.push_back(test.mixed_runs);
    columns.absences.push_back(test.absences);
    columns.passes.push_back(test.outcomes.passes);
    columns.first_pass.push_back(test.outcomes.first_pass);
    columns.last_pass.push_back(test.outcomes.last_pass);
    columns.earlier.push_back(test.outcomes.earlier);
    columns.quarantine.push_back(test.quarantine);
  }
  return wire::pack(columns);
}

[[noreturn]] void report_corruption(const char* cause) { throw SQLite::Exception(cause, SQLITE_CORRUPT); }

template <class T>
T unpack_column(const SQLite::Column& column) {
  try {
    return wire::unpack<T>(
        {static_cast<const char*>(column.getBlob()), static_cast<std::size_t>(column.getBytes())});
  } catch (const Error& error) {
    report_corruption(error.what());
  }
}

std::vector<TestHistory> tests_of(TestColumns columns) {
  std::vector<TestHistory> tests;
  tests.reserve(columns.id.size());
  try {
    for (std::size_t row = 0; row < columns.id.size(); ++row) {
      const auto expected = columns.expected.at(row);
      tests.push_back({.id = std::move(columns.id[row]),
                       .expected = expected ? std::optional(from_microseconds(*expected)) : std::nullopt,
                       .latest = from_microseconds(columns.latest.at(row)),
                       .usual = from_microseconds(columns.usual.at(row)),
                       .runs = columns.runs.at(row),
                       .red_runs = columns.red_runs.at(row),
                       .mixed_runs = columns.mixed_runs.at(row),
                       .absences = columns.absences.at(row)});
      TestHistory& test = tests.back();
      if (columns.passes.empty()) {
        test.outcomes = undated_outcomes(test);
        continue;
      }
      test.outcomes = {columns.passes.at(row), columns.first_pass.at(row), columns.last_pass.at(row),
                       std::move(columns.earlier.at(row))};
      test.quarantine = std::move(columns.quarantine.at(row));
    }
  } catch (const std::out_of_range&) {
    report_corruption("a job's tests are incomplete");
  }
  return tests;
}

/// The key is a statement's first four parameters, or its first four columns.
void bind_key(SQLite::Statement& statement, const JobKey& key) {
  statement.bind(1, key.file);
  statement.bind(2, key.variant);
  statement.bind(3, key.part);
  statement.bind(4, key.arch);
}

JobKey key_in(const SQLite::Statement& row) {
  return {.file = row.getColumn(0).getString(),
          .variant = row.getColumn(1).getString(),
          .part = row.getColumn(2).getInt(),
          .arch = row.getColumn(3).getString()};
}

void bind_blob(SQLite::Statement& statement, int place, const std::string& bytes) {
  statement.bind(place, bytes.data(), static_cast<int>(bytes.size()));
}

}  // namespace

struct Database::Connection {
  /// The default rollback journal survives a power cut, and unlike a write-ahead log it works on NFS.
  explicit Connection(const fs::path& path)
      : sql(path.native(), SQLite::OPEN_READWRITE | SQLite::OPEN_CREATE, busy_milliseconds) {}

  SQLite::Database sql;
};

Database::Database(fs::path state) : state_(std::move(state)), path_(state_ / "history.db") {}

Database::~Database() = default;

void Database::guard(const std::function<void()>& action) const {
  try {
    action();
  } catch (const SQLite::Exception& error) {
    const std::string path = path_.string();
    switch (error.getErrorCode()) {
      case SQLITE_BUSY:
        throw Error("another process keeps {} locked. Wait for it, or choose another --state", path);
      case SQLITE_FULL:
      case SQLITE_IOERR:
        throw Error("cannot update {}: {}. It is as it was: free some space", path, error.what());
      case SQLITE_CORRUPT:
      case SQLITE_NOTADB:
      case SQLITE_ERROR:
        throw Error(
            "{} is damaged: {}. Delete it; `coord history import {}/*` learns from the kept runs again", path,
            error.what(), shell_quote((state_ / "runs").string()));
      default:
        throw Error("cannot use {}: {}. Mend its permissions, or choose another --state", path, error.what());
    }
  }
}

int Database::check_format() {
  const int format = connection_->sql.execAndGet("PRAGMA user_version").getInt();
  if (format > database_format) {
    throw Error("{} has format {}, and this coord reads up to {}. Use a newer coord, or another --state",
                path_.string(), format, database_format);
  }
  return std::max(format, 0);
}

void Database::read(const std::function<void()>& action) {
  if (std::error_code ignored; !fs::exists(path_, ignored)) return;
  guard([&] {
    if (!connection_) connection_ = std::make_unique<Connection>(path_);
    const SQLite::Transaction snapshot(connection_->sql);
    if (check_format() > 0) action();
  });
}

void Database::write(const std::function<void()>& action) {
  make_state_folder(state_);
  guard([&] {
    if (!connection_) connection_ = std::make_unique<Connection>(path_);
    SQLite::Database& sql = connection_->sql;
    // Locking at once makes a second writer wait. Two that had both begun by reading would deadlock.
    SQLite::Transaction transaction(sql, SQLite::TransactionBehavior::IMMEDIATE);
    for (int format = check_format(); format < database_format; ++format)
      sql.exec(fmt::format("{} PRAGMA user_version = {}", upgrades.at(format), format + 1));
    now_ = unix_now();
    action();
    for (const char* table : {"jobs", "failures", "nodes"})
      sql.exec(fmt::format("DELETE FROM {} WHERE written < {}", table, (now_ - row_lifetime).count()));
    sql.exec(fmt::format("DELETE FROM runs WHERE written < {}", (now_ - run_lifetime).count()));
    transaction.commit();
  });
}

std::vector<JobKey> Database::job_keys() {
  SQLite::Statement rows(connection_->sql,
                         "SELECT file, variant, part, arch FROM jobs ORDER BY written DESC");
  std::vector<JobKey> keys;
  while (rows.executeStep()) keys.push_back(key_in(rows));
  return keys;
}

std::optional<JobHistory> Database::load_job(const JobKey& key) {
  SQLite::Statement row(connection_->sql,
                        "SELECT summary, tests FROM jobs WHERE (file, variant, part, arch) = (?, ?, ?, ?)");
  bind_key(row, key);
  if (!row.executeStep()) return std::nullopt;
  auto history = unpack_column<JobHistory>(row.getColumn(0));
  history.tests = tests_of(unpack_column<TestColumns>(row.getColumn(1)));
  return history;
}

void Database::save_job(const JobKey& key, const JobHistory& history) {
  SQLite::Statement save(connection_->sql, "REPLACE INTO jobs VALUES (?, ?, ?, ?, ?, ?, ?)");
  bind_key(save, key);
  save.bind(5, now_.count());
  bind_blob(save, 6, wire::pack(history));
  bind_blob(save, 7, pack_tests(history.tests));
  save.exec();
}

std::map<std::string, double> Database::node_speeds() {
  SQLite::Statement rows(connection_->sql, "SELECT name, speed FROM nodes WHERE speed > 0");
  std::map<std::string, double> speeds;
  while (rows.executeStep()) speeds[rows.getColumn(0).getString()] = rows.getColumn(1).getDouble();
  return speeds;
}

void Database::save_node_speed(const std::string& name, double speed) {
  SQLite::Statement save(connection_->sql, "REPLACE INTO nodes VALUES (?, ?, ?)");
  save.bind(1, name);
  save.bind(2, now_.count());
  save.bind(3, speed);
  save.exec();
}

PastRun Database::find_run(RunTime time) {
  if (time == 0) return {};
  PastRun run{.unix_time = from_microseconds(time)};
  SQLite::Statement row(connection_->sql, "SELECT id, commit_id FROM runs WHERE time = ?");
  row.bind(1, static_cast<std::int64_t>(time));
  if (!row.executeStep()) return run;
  run.id = row.getColumn(0).getString();
  run.commit = row.getColumn(1).getString();
  return run;
}

Seconds Database::learned_until(const event::RunStarted& run) {
  SQLite::Statement row(connection_->sql, "SELECT learned_until FROM runs WHERE (time, id) = (?, ?)");
  row.bind(1, static_cast<std::int64_t>(run_time_of(run.unix_time)));
  row.bind(2, run.id);
  return row.executeStep() ? Seconds(row.getColumn(0).getDouble()) : -never;
}

void Database::save_run(const event::RunStarted& run, Seconds learned_until) {
  SQLite::Statement save(connection_->sql, "REPLACE INTO runs VALUES (?, ?, ?, ?, ?)");
  save.bind(1, static_cast<std::int64_t>(run_time_of(run.unix_time)));
  save.bind(2, run.id);
  save.bind(3, run.commit);
  save.bind(4, now_.count());
  save.bind(5, learned_until.count());
  save.exec();
}

Database::Failures Database::failures() {
  SQLite::Statement rows(connection_->sql, "SELECT file, variant, part, arch, ids FROM failures");
  Failures failures;
  while (rows.executeStep()) {
    const auto ids = unpack_column<Strings>(rows.getColumn(4));
    failures[key_in(rows)].insert(ids.begin(), ids.end());
  }
  return failures;
}

void Database::save_failures(const JobKey& key, const std::set<std::string>& ids) {
  SQLite::Statement save(connection_->sql,
                         ids.empty() ? "DELETE FROM failures WHERE (file, variant, part, arch) = (?, ?, ?, ?)"
                                     : "REPLACE INTO failures VALUES (?, ?, ?, ?, ?, ?)");
  bind_key(save, key);
  if (!ids.empty()) {
    save.bind(5, now_.count());
    bind_blob(save, 6, wire::pack(Strings(ids.begin(), ids.end())));
  }
  save.exec();
}

}  // namespace coord::store

#include "common/tree/file_kinds.hpp"

#include <algorithm>
#include <initializer_list>

#include <fcntl.h>
#include <unistd.h>

#include "common/base/glob.hpp"
#include "common/base/text.hpp"

namespace coord::tree {
namespace {

using Patterns = std::initializer_list<std::string_view>;

bool is_named(const fs::path& path, Patterns patterns) {
  const std::string name = path.filename();
  return std::ranges::any_of(patterns, [&](auto pattern) { return wildcard_matches(pattern, name); });
}

std::string start_of(const fs::path& file, std::size_t most) {
  std::error_code ignored;
  if (!fs::is_regular_file(file, ignored)) return {};
  const Fd input(::open(file.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  std::string bytes(most, '\0');
  bytes.resize(std::max<ssize_t>(::read(input.get(), bytes.data(), most), 0));
  return bytes;
}

}  // namespace

bool is_foreign_folder(const fs::path& folder) {
  if (is_named(folder, {".*", "__pycache__", "build", "dist", "node_modules", "venv", "*.egg", "*.egg-info"}))
    return true;
  return std::ranges::any_of(
      Patterns{".git", "pyvenv.cfg", "conda-meta", "CMakeCache.txt", output_marker, ".coord-files"},
      [&](std::string_view marker) { return ::access((folder / marker).c_str(), F_OK) == 0; });
}

bool is_by_product(const fs::path& file) {
  return is_named(file, {".*", "*~", "*.log", "*.out", "*.err", "*.pyc", "*.a"}) || is_compiled(file);
}

bool is_compiled(const fs::path& file) { return start_of(file, 4) == "\177ELF"; }

bool holds_secrets(const fs::path& file) {
  if (is_named(file, {".env*",
                      "*.env",
                      ".netrc",
                      ".pypirc",
                      ".npmrc",
                      ".pgpass",
                      ".git-credentials",
                      "credentials",
                      "credentials.json",
                      "gha-creds-*.json",
                      "secrets.json",
                      "secrets.toml",
                      "secrets.yaml",
                      "secrets.yml",
                      "kubeconfig",
                      "id_rsa",
                      "id_dsa",
                      "id_ecdsa",
                      "id_ed25519",
                      "*.key",
                      "*.p12",
                      "*.pfx",
                      "*.ppk",
                      "*.jks",
                      "*.keytab"}) ||
      is_named(file.parent_path(), {".ssh", ".aws", ".kube", ".gnupg", ".secrets"})) {
    return true;
  }
  if (file.extension() == ".py") return false;  // Tests quote sample keys.
  const std::string start = start_of(file, 16384);
  return contains(start, "PRIVATE KEY-----") || start.starts_with("coord-cluster-key-") ||
         start.starts_with("coord-agent-key-");
}

bool is_found_by_pytest(const fs::path& file) {
  return is_named(file, {"conftest.py", "test_*.py", "*_test.py", "__init__.py", "pytest.ini", ".pytest.ini",
                         "pytest.toml", ".pytest.toml", "pyproject.toml", "tox.ini", "setup.cfg"});
}

bool is_script_or_setting(const fs::path& file) {
  return is_named(file, {"*.py", "*.sh"}) || is_found_by_pytest(file);
}

}  // namespace coord::tree

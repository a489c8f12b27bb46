#include "agent/serve/facts.hpp"

#include <algorithm>
#include <array>

#include <sys/utsname.h>

#include "common/base/files.hpp"

namespace coord::serve {
namespace {

constexpr std::string_view mask = "***";

/// By whole words and their ends, so that `TOKENIZERS_PARALLELISM` and `KEYBOARD` stay readable.
bool names_secret(const std::string& name) {
  constexpr std::array endings{"TOKEN", "SECRET", "PASSWORD", "PASSWD",     "PASSPHRASE", "KEY",
                               "AUTH",  "COOKIE", "JWT",      "CREDENTIAL", "SIGNATURE",  "AUTHORIZATION"};
  constexpr std::array words{"PASS", "PAT", "PSW", "CREDS", "PRIVATE", "WEBHOOK", "DSN"};
  const std::string upper = replace_all(to_upper(name), "-", "_");
  if (upper.ends_with("_PWD")) return true;
  return std::ranges::any_of(split(upper, '_'), [&](const std::string& word) {
    const auto ends_word = [&](const std::string& end) {
      return word.ends_with(end) || word.ends_with(end + "S");
    };
    return std::ranges::count(words, word) > 0 || std::ranges::any_of(endings, ends_word);
  });
}

void mask_url_credentials(std::string& value) {
  constexpr std::string_view scheme_end = "://";
  for (auto at = value.find(scheme_end); at != std::string::npos; at = value.find(scheme_end, at)) {
    at += scheme_end.size();
    const std::string authority = value.substr(at, value.find_first_of("/ \n", at) - at);
    if (const auto end = authority.rfind('@'); end != std::string::npos) value.replace(at, end, mask);
  }
}

}  // namespace

std::string system_release() {
  constexpr std::string_view key = "PRETTY_NAME=";
  Strings parts;
  for (const std::string& line : split_lines(try_read_file("/etc/os-release").value_or(""))) {
    if (line.starts_with(key)) parts.push_back(replace_all(line.substr(key.size()), "\"", ""));
  }
  if (utsname system{}; ::uname(&system) == 0) parts.push_back(std::string("Linux ") + system.release);
  return join(parts, ", ");
}

Environment mask_secrets(Environment env) {
  for (auto& [name, value] : env) {
    if (!value.empty() && (names_secret(name) || contains(value, "PRIVATE KEY-----"))) value = mask;
    mask_url_credentials(value);
  }
  return env;
}

}  // namespace coord::serve

#include "common/wire/key.hpp"

#include <sodium.h>
#include <unistd.h>

#include "common/base/digest.hpp"
#include "common/base/environment.hpp"
#include "common/base/error.hpp"

namespace coord::wire {
namespace {

constexpr std::string_view cluster_label = "coord-cluster-key-1";
constexpr std::string_view agent_label = "coord-agent-key-1";
constexpr std::size_t key_bytes = 32;

unsigned char* bytes_of(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }

std::optional<std::string> key_from_hex(const std::string& hex) {
  std::string key(key_bytes, '\0');
  const bool valid =
      hex.size() == 2 * key_bytes &&
      ::sodium_hex2bin(bytes_of(key), key.size(), hex.data(), hex.size(), nullptr, nullptr, nullptr) == 0;
  return valid ? std::optional(key) : std::nullopt;
}

std::string key_to_hex(std::string key) {
  std::string hex(2 * key.size(), '\0');
  ::sodium_bin2hex(hex.data(), hex.size() + 1, bytes_of(key), key.size());
  return hex;
}

std::string derive_secret(std::string master, std::uint64_t role) {
  std::string secret(key_bytes, '\0');
  ::crypto_kdf_derive_from_key(bytes_of(secret), secret.size(), role, "coordkey", bytes_of(master));
  return secret;
}

std::string public_of(std::string secret) {
  std::string key(key_bytes, '\0');
  ::crypto_scalarmult_base(bytes_of(key), bytes_of(secret));
  return key;
}

}  // namespace

std::string ClusterKey::generate() { return fmt::format("{} {}\n", cluster_label, random_hex(key_bytes)); }

ClusterKey ClusterKey::parse(std::string_view text, std::string_view origin) {
  ensure(::sodium_init() >= 0, "libsodium starts");
  const Strings words = split(trim(text), ' ');
  const auto first = words.size() > 1 ? key_from_hex(words[1]) : std::nullopt;
  const auto second = words.size() > 2 ? key_from_hex(words[2]) : std::nullopt;
  ClusterKey key;
  if (words.size() == 2 && words[0] == cluster_label && first) {
    key.coordinator_secret = derive_secret(*first, 1);
    key.coordinator_public = public_of(*key.coordinator_secret);
    key.agent_secret = derive_secret(*first, 2);
  } else if (words.size() == 3 && words[0] == agent_label && first && second) {
    key.coordinator_public = *first;
    key.agent_secret = *second;
  } else {
    throw Error("{} holds no cluster key. Make one with `coord keygen FILE`", origin);
  }
  key.agent_public = public_of(key.agent_secret);
  return key;
}

ClusterKey ClusterKey::load(const fs::path& file) {
  if (::access(file.c_str(), R_OK) != 0) {
    throw Error("cannot read the key {}: {}. Copy the cluster's key there, or name it with --key",
                file.string(), errno_text());
  }
  return parse(read_text(file, largest_setting_bytes), file.string());
}

std::string ClusterKey::agent_text() const {
  return fmt::format("{} {} {}\n", agent_label, key_to_hex(coordinator_public), key_to_hex(agent_secret));
}

fs::path default_key_file() {
  const fs::path config = env_value("XDG_CONFIG_HOME").value_or(env_value("HOME").value_or("") + "/.config");
  return config / "coord" / "cluster.key";
}

fs::path agent_key_file(const fs::path& file) { return file.string() + ".agent"; }

void create_key_files(const fs::path& file) {
  const fs::path agent_file = agent_key_file(file);
  for (const fs::path& path : {file, agent_file}) {
    if (fs::exists(fs::symlink_status(path)))
      throw Error("{} exists already. Remove it, or choose another name", path.string());
  }
  make_folders(file.parent_path());
  const std::string text = ClusterKey::generate();
  constexpr fs::perms owner_only{0600};
  write_file(agent_file, ClusterKey::parse(text, file.string()).agent_text(), owner_only);
  write_file(file, text, owner_only);
}

std::optional<std::string> key_exposure(const fs::path& file) {
  std::error_code ignored;
  const fs::file_status status = fs::status(file, ignored);
  const bool exposed =
      (status.permissions() & (fs::perms::group_read | fs::perms::others_read)) != fs::perms::none;
  if (!fs::is_regular_file(status) || !exposed) return std::nullopt;
  return fmt::format("other users can read the key {0}. Run `chmod 600 {0}`", file.string());
}

}  // namespace coord::wire

#include "common/model/secret_mask.hpp"

#include <algorithm>
#include <cctype>

#include "common/base/files.hpp"

namespace coord {
namespace {

bool is_commonplace(const std::string& value) {
  constexpr std::size_t shortest_secret = 8;
  constexpr std::size_t longest_word = 15;
  if (value.size() < shortest_secret) return true;
  if (value.size() <= longest_word &&
      value.find_first_not_of("abcdefghijklmnopqrstuvwxyz_") == std::string::npos)
    return true;
  std::error_code ignored;
  return value.starts_with('/') && fs::exists(value, ignored);
}

/// A key in Base64 may begin with a slash too, but no top folder mixes its cases so.
bool looks_like_path(std::string_view value) {
  const std::string_view top = value.substr(0, value.find('/', 1));
  const auto capitals = std::ranges::count_if(top, [](unsigned char c) { return std::isupper(c) != 0; });
  return top.starts_with('/') &&
         (capitals < 3 || std::ranges::none_of(top, [](unsigned char c) { return std::islower(c) != 0; }));
}

/// The long runs of letters and digits in a value: a header's token, or the lines of a key, which are printed
/// apart from the rest.
Strings tokens_in(const std::string& value) {
  constexpr std::size_t shortest_token = 16;
  std::string spaced = value;
  std::ranges::replace_if(
      spaced,
      [](unsigned char c) { return std::isalnum(c) == 0 && c != '+' && c != '/' && c != '_' && c != '-'; },
      ' ');
  Strings tokens = split(spaced, ' ');
  std::erase_if(tokens, [](const std::string& token) {
    return token.size() < shortest_token || looks_like_path(token) ||
           token.find_first_of("0123456789") == std::string::npos;
  });
  return tokens;
}

/// Those of "db://me:PASSWORD@host" and "user=me;password=PASSWORD", which a client takes apart.
Strings passwords_in(const std::string& value) {
  Strings passwords;
  const auto user = value.find("://");
  const auto colon = user == std::string::npos ? user : value.find(':', user + 1);
  if (const auto host = value.rfind('@'); host != std::string::npos && colon < host)
    passwords.push_back(value.substr(colon + 1, host - colon - 1));
  for (const std::string_view key : {"password=", "pwd="}) {
    const auto at = to_lower(value).find(key);
    if (at == std::string::npos) continue;
    const std::string rest = value.substr(at + key.size());
    passwords.push_back(rest.substr(0, rest.find_first_of(";& ")));
  }
  std::erase_if(passwords, is_commonplace);
  return passwords;
}

// pytest shortens a long value to 'head...tail'.
constexpr std::string_view ellipsis = "...";
constexpr std::size_t shortest_part = 6;

void hide_head(std::string& text, std::string_view value, const std::string& stand_in) {
  const std::string_view start = value.substr(0, shortest_part);
  for (auto at = text.find(start); at != std::string::npos; at = text.find(start, at + 1)) {
    const std::string_view rest = std::string_view(text).substr(at);
    const auto same = static_cast<std::size_t>(std::ranges::mismatch(rest, value).in1 - rest.begin());
    const auto length = rest.substr(0, same + ellipsis.size()).rfind(ellipsis);
    if (length == std::string::npos || length < shortest_part) continue;
    text.replace(at, length, stand_in);
    at += stand_in.size();
  }
}

void hide_tail(std::string& text, std::string value, std::string stand_in) {
  if (!contains(text, value.substr(value.size() - shortest_part))) return;
  for (std::string* each : {&text, &value, &stand_in}) std::ranges::reverse(*each);
  hide_head(text, value, stand_in);
  std::ranges::reverse(text);
}

/// A summary line shortens the tail once more.
void hide_middle(std::string& text, std::string_view value, const std::string& stand_in) {
  for (auto at = text.find(ellipsis); at != std::string::npos; at = text.find(ellipsis, at)) {
    at += ellipsis.size();
    const auto end = text.find(ellipsis, at);
    if (end == std::string::npos) return;
    if (end - at >= shortest_part && contains(value, std::string_view(text).substr(at, end - at)))
      text.replace(at, end - at, stand_in);
  }
}

/// The length of the longest end of `text` that is a start of `value`, but not all of it.
std::size_t overlap(std::string_view text, std::string_view value) {
  std::size_t length = std::min(text.size(), value.size() - 1);
  while (length > 0 && !text.ends_with(value.substr(0, length))) --length;
  return length;
}

}  // namespace

bool is_safe_variable(std::string_view name) {
  static const Strings safe = split(
      "PATH LD_LIBRARY_PATH LD_PRELOAD LANG LC_ALL TZ CC CXX "
      "PYTHONPATH PYTHONHOME PYTHONHASHSEED PYTHONOPTIMIZE VIRTUAL_ENV CONDA_PREFIX "
      "OMP_NUM_THREADS MKL_NUM_THREADS OPENBLAS_NUM_THREADS "
      "CUDA_HOME CUDA_PATH CUDA_DEVICE_ORDER CUDA_LAUNCH_BLOCKING CUDA_MODULE_LOADING CUDA_VISIBLE_DEVICES "
      "CUBLAS_WORKSPACE_CONFIG NVIDIA_TF32_OVERRIDE NVIDIA_VISIBLE_DEVICES "
      "NCCL_DEBUG NCCL_IB_DISABLE NCCL_P2P_DISABLE NCCL_SOCKET_IFNAME GLOO_SOCKET_IFNAME "
      "ROCM_PATH HIP_PATH HIP_VISIBLE_DEVICES ROCR_VISIBLE_DEVICES HSA_OVERRIDE_GFX_VERSION HSA_XNACK "
      "ONEAPI_DEVICE_SELECTOR ZE_AFFINITY_MASK ZE_FLAT_DEVICE_HIERARCHY "
      "PYTORCH_CUDA_ALLOC_CONF PYTORCH_ROCM_ARCH TORCH_CUDA_ARCH_LIST JAX_PLATFORMS PJRT_DEVICE",
      ' ');
  return std::ranges::count(safe, name) != 0;
}

bool may_be_secret(const std::string& name, const std::string& value) {
  return !is_safe_variable(name) && !is_commonplace(value);
}

void SecretMask::add(const std::string& name, const std::string& value) {
  if (!may_be_secret(name, value)) return;
  Strings texts = tokens_in(value);
  std::ranges::move(passwords_in(value), std::back_inserter(texts));
  // A traceback shows each argument as Python's `repr` writes it.
  const std::string escaped = replace_all(replace_all(value, "\\", "\\\\"), "\n", "\\n");
  texts.insert(texts.end(), {value, escaped, replace_all(escaped, "'", "\\'")});
  for (std::string& text : texts) {
    if (std::ranges::none_of(values_, [&](const auto& known) { return known.first == text; }))
      values_.emplace_back(std::move(text), "{env:" + name + "}");
  }
  std::ranges::stable_sort(values_, std::greater{}, [](const auto& known) { return known.first.size(); });
}

void SecretMask::add_inherited(const Facts& facts) {
  constexpr std::size_t shortest_secret = 12;
  std::string shown = join({facts.host, facts.root, facts.release, facts.driver}, "\n");
  for (const auto& [package, version] : facts.packages) shown += "\n" + version;
  Environment inherited = facts.env;
  apply_changes(facts.overridden, inherited);
  for (const auto& [name, value] : inherited) {
    if (value.size() >= shortest_secret && !looks_like_path(value) && !contains(shown, value))
      add(name, value);
  }
}

void SecretMask::hide_in(std::string& text) const {
  if (text.empty()) return;
  for (const auto& [value, stand_in] : values_) {
    if (contains(text, value)) text = replace_all(text, value, stand_in);
  }
  if (!contains(text, ellipsis)) return;
  for (const auto& [value, stand_in] : values_) {
    hide_head(text, value, stand_in);
    hide_tail(text, value, stand_in);
    hide_middle(text, value, stand_in);
  }
}

std::string SecretMask::hide_in_output(AttemptId attempt, std::string_view piece, const std::string& source) {
  std::string text = end_output(attempt, source).append(piece);
  hide_in(text);
  std::size_t held = 0;
  for (const auto& [value, stand_in] : values_) held = std::max(held, overlap(text, value));
  if (held > 0) held_[{attempt, source}] = text.substr(text.size() - held);
  text.resize(text.size() - held);
  return text;
}

Strings SecretMask::held_sources(AttemptId attempt) const {
  Strings sources;
  for (const auto& [stream, text] : held_) {
    if (stream.first == attempt) sources.push_back(stream.second);
  }
  return sources;
}

std::string SecretMask::end_output(AttemptId attempt, const std::string& source) {
  auto entry = held_.extract({attempt, source});
  return entry ? std::move(entry.mapped()) : "";
}

}  // namespace coord

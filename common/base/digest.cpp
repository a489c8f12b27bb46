#include "common/base/digest.hpp"

#include <array>
#include <span>
#include <vector>

#include <sodium.h>

#include "common/base/error.hpp"

namespace coord {
namespace {

void start_sodium() {
  static const int status = ::sodium_init();
  ensure(status >= 0, "libsodium starts");
}

std::string to_hex(std::span<const unsigned char> bytes) {
  std::string text(bytes.size() * 2, '\0');
  ::sodium_bin2hex(text.data(), text.size() + 1, bytes.data(), bytes.size());
  return text;
}

}  // namespace

Digest::Digest() : state_(std::make_unique<crypto_generichash_state>()) {
  start_sodium();
  ::crypto_generichash_init(state_.get(), nullptr, 0, crypto_generichash_BYTES);
}

Digest::~Digest() = default;

void Digest::add(std::string_view bytes) {
  ::crypto_generichash_update(state_.get(), reinterpret_cast<const unsigned char*>(bytes.data()),
                              bytes.size());
}

std::string Digest::hex() {
  std::array<unsigned char, crypto_generichash_BYTES> digest{};
  ::crypto_generichash_final(state_.get(), digest.data(), digest.size());
  return to_hex(digest);
}

std::string digest_of(std::string_view bytes) {
  Digest digest;
  digest.add(bytes);
  return digest.hex();
}

std::string random_hex(std::size_t bytes) {
  start_sodium();
  std::vector<unsigned char> random(bytes);
  ::randombytes_buf(random.data(), random.size());
  return to_hex(random);
}

}  // namespace coord

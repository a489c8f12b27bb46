#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

struct crypto_generichash_blake2b_state;

namespace coord {

/// BLAKE2b-256 of bytes that come piece by piece.
class Digest {
 public:
  Digest();
  ~Digest();

  void add(std::string_view bytes);
  /// 64 hex digits. Ends the digest.
  std::string hex();

 private:
  std::unique_ptr<crypto_generichash_blake2b_state> state_;
};

std::string digest_of(std::string_view bytes);

/// `bytes` random bytes from the system, as hex digits.
std::string random_hex(std::size_t bytes);

}  // namespace coord

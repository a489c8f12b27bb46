#include "agent/serve/facts.hpp"

#include <gtest/gtest.h>

namespace coord::serve {
namespace {

std::string masked(const std::string& name, const std::string& value) {
  return mask_secrets({{name, value}})[name];
}

TEST(Facts, SecretsAreMaskedByTheirNames) {
  for (const char* name : {"HF_TOKEN", "AWS_SECRET_ACCESS_KEY", "PGPASSWORD", "npm_config_authtoken",
                           "GH_PAT", "MYSQL_PWD", "GOOGLE_APPLICATION_CREDENTIALS", "api-key"}) {
    EXPECT_EQ(masked(name, "hunter2"), "***") << name;
  }
  for (const char* name : {"PATH", "PWD", "TOKENIZERS_PARALLELISM", "KEYBOARD", "GIT_AUTHOR_NAME"}) {
    EXPECT_EQ(masked(name, "plain"), "plain") << name;
  }
  EXPECT_EQ(masked("HF_TOKEN", ""), "");
}

TEST(Facts, CredentialsInUrlsAreMasked) {
  EXPECT_EQ(masked("INDEX", "https://me:p@ss@one.example/a@b http://token@two.example file:///x"),
            "https://***@one.example/a@b http://***@two.example file:///x");
}

}  // namespace
}  // namespace coord::serve

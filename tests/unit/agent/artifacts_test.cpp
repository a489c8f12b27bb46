#include "agent/jobs/artifacts.hpp"

#include <gmock/gmock.h>

namespace coord::jobs {
namespace {

TEST(Artifacts, OnlyMatchingFilesThatAreNewOrChangedCount) {
  const TempFolder root;
  const auto save = [&](const std::string& path, std::string_view text) {
    make_folders((root.path() / path).parent_path());
    write_file(root.path() / path, text);
  };
  save("reports/old.xml", "1");
  save("reports/grown.xml", "1");
  const Artifacts artifacts(root.path(), {"reports/**", "*.log", "./dumps", "**/core"});
  for (const char* path : {"reports/grown.xml", "reports/a/b.xml", "top.log", "deep/other.log", "dumps/1",
                           "x/y/core", ".coord/runs/core"}) {
    save(path, "22");
  }
  fs::create_symlink(root.path() / "top.log", root.path() / "reports/link");

  EXPECT_THAT(artifacts.changed(),
              testing::ElementsAre("dumps/1", "reports/a/b.xml", "reports/grown.xml", "top.log", "x/y/core"));
}

}  // namespace
}  // namespace coord::jobs

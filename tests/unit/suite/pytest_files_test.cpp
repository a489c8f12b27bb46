#include "coordinator/suite/discovery/pytest_files.hpp"

#include "tests/unit/suite/scratch_suite.hpp"

namespace coord::suite {
namespace {

using PytestFiles = ScratchSuite;

TEST_F(PytestFiles, AreFoundByPytestsSettings) {
  for (const char* path :
       {"a/check_a.py", "a/test_b.py", "a/conftest.py", "a/old/check_c.py", "b/check_d.py"})
    write(path);
  for (const auto& [name, text] :
       {std::pair{"tox.ini", "[pytest]\npython_files =\n  check_*.py\ntestpaths = a\nnorecursedirs = old\n"},
        std::pair{"pyproject.toml",
                  "[tool.pytest.ini_options]\npython_files = [\n  'check_*.py',\n]\n"
                  "testpaths = [\"a\"]\nnorecursedirs = 'old'\n"}}) {
    write(name, text);
    EXPECT_THAT(pytest_files(fs::current_path(), {}),
                testing::UnorderedElementsAre("a/check_a.py", "a/conftest.py"))
        << name;
  }
  EXPECT_THAT(pytest_files(fs::current_path(), {"b"}), ElementsAre("b/check_d.py"));
}

TEST_F(PytestFiles, AreFoundBehindLinksThatLeadInNoCircle) {
  for (const char* path : {"a/test_a.py", "b/test_b.txt"}) write(path);
  fs::create_symlink("../b", "a/to_b");
  fs::create_symlink("../a", "b/to_a");
  EXPECT_THAT(pytest_files(fs::current_path(), {"a"}), ElementsAre("a/test_a.py", "a/to_b/test_b.txt"));
}

}  // namespace
}  // namespace coord::suite

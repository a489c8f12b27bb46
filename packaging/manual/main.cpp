#include "agent/cli/program.hpp"
#include "common/base/files.hpp"
#include "coordinator/cli/program.hpp"
#include "packaging/manual/manual.hpp"

/// Fills the folder that becomes `share/` of an installation.
int main(int argc, char** argv) {
  using namespace coord;
  ensure(argc == 2, "the one argument is a folder");
  const auto write = [&](const fs::path& folder, const std::string& name, const std::string& text) {
    make_folders(argv[1] / folder);
    write_file(argv[1] / folder / name, text);
  };
  for (const cli::Command& program : {commands::program(), agent_commands::program()}) {
    for (const auto& [name, page] : manual::man_pages(program)) write("man/man1", name, page);
    write("bash-completion/completions", program.name, manual::bash_completion(program));
    write("zsh/vendor-completions", "_" + program.name, manual::zsh_completion(program));
  }
}
